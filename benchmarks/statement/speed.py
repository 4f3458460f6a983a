"""The time and memory of a statement: by the length of its period, and by the log around it.

    python -m benchmarks.statement.speed [--decisions 1000000] [--line NAME] [--db URL]

The decisions are made up, with 27 features and 7 classes. The first tenth of a log is measured
twice: while it is the whole log, and again when the rest has followed. A `--db` must be a new one,
and takes one `--line`.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa

from demur.ledger.control.revisions import Change, add_revision, read_active
from demur.ledger.control.steps import add_step, read_step
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.head import lock_head
from demur.ledger.log.decisions import Entry, Layout, add_decisions
from demur.ledger.log.outcomes import Finding, add_outcomes
from demur.ledger.log.search import Filter
from demur.ledger.times import now
from demur.model.model import Model
from demur.reports.statement import render_statement
from demur.rules.policy.policy import Policy
from demur.rules.rule.cells import Cells
from demur.rules.rule.rule import Rule
from demur.service.startup import seed_line
from demur.service.statement.document import write_statement
from demur.tables.schema.segments import Segments

CLASSES = tuple(f"class{k}" for k in range(7))
FEATURES = {f"x{k}": k / 7 for k in range(27)}
POLICY = {
    "constraints": [{"rate": "error", "max": 0.04}, {"rate": "review", "max": 0.5}],
    "guarantee": "estimated",
    "audit": 0.1,
}


@dataclass(frozen=True)
class Line:
    """How many parts a step and a revision last, and what else makes a statement's work.

    chances   the range from which each part's chance of an audit is drawn
    outcomes  how many each audit gets, as when they are corrected
    puts      each revision has other limits. Otherwise it only brings a learned model
    """

    step: int = 100
    revision: int = 1_000
    chances: tuple[float, float] = (0.1, 0.1)
    outcomes: int = 1
    puts: bool = False
    segments: int = 0


LINES = {
    "usual": Line(),
    "chances": Line(chances=(0.02, 0.18)),
    "revisions": Line(revision=200, puts=True),
    "steps": Line(step=10, chances=(1, 1)),
    "outcomes": Line(chances=(1, 1), outcomes=2),
    "segments": Line(segments=500),
}


def fit() -> Model:
    """Only its classes matter."""
    from demur.training.fitting import fit_model  # Not in the processes that are measured.
    from demur.training.options import FitOptions

    scores = np.random.default_rng(0).dirichlet(np.full(len(CLASSES), 0.02), 1_000)
    table = pd.DataFrame(scores, columns=list(CLASSES))
    return fit_model(table.assign(label=table.idxmax(axis=1)), "label", FitOptions(scores=True))


def revise(connection: sa.Connection, line: Line) -> None:
    """The rule is not solved again, since a statement reads only its segments."""
    active = read_active(connection)
    error, review = active.policy["constraints"]
    if line.puts:
        error |= {"max": 0.03 + active.revision % 20 / 1000}
    rule = active.rule
    if line.segments:
        segments = Segments.of({"cavity": list(map(str, range(line.segments)))})
        error |= {"per": "cavity"}
        rule = replace(Rule.from_dict(rule), cells=Cells(segments, ("cavity",))).to_dict()
    policy = active.policy | {"constraints": [error, review]}
    change = Change(None, "put" if line.puts else "learn", active.model, policy)
    add_revision(connection, lock_head(connection), change, rule, active.result)


def log_step(
    connection: sa.Connection, line: Line, layout: Layout, rng: np.random.Generator
) -> int:
    """One step's decisions and outcomes. Gives the wrong answers that its audits found."""
    head, entries, findings, wrong = lock_head(connection), [], [], 0
    features, scores = layout.pack_features(FEATURES), bytes(8 * (11 + 2 * len(CLASSES)))
    labels, chances = rng.integers(7, size=line.step), rng.uniform(*line.chances, line.step)
    draws = zip(labels.tolist(), chances.tolist(), rng.random((line.step, 4)).tolist(), strict=True)
    for number, (label, chance, (doubt, fault, draw, place)) in enumerate(draws, 1):
        size, audit = 0 if doubt < 0.1 else 2 if doubt < 0.2 else 1, draw < chance
        document = {
            "decision": ("reject", "label", "subset")[size],
            "classes": [CLASSES[label - each] for each in range(size)],
            "reason": None if size else "uncertain",
            "hold": audit or size != 1,
            "audit": audit,
            "audit_probability": chance,
            "ref": None,
            "context": {"cavity": str(int(place * line.segments))} if line.segments else None,
            "warnings": [],
        }
        entries.append(Entry(document, features, scores))
        if audit:
            truth = CLASSES[label - 2 * (fault < 0.03)]
            findings += [Finding(head.last_decision + number, None, truth, None)]
            wrong += size > 0 and fault < 0.03
    add_decisions(connection, head.revision, head.step, layout, entries)
    for each in range(line.outcomes if findings else 0):
        add_outcomes(connection, findings, f"inspector {each}")
    add_step(connection, lock_head(connection), read_step(connection, head.step))
    return wrong


def log_parts(database: Database, line: Line, model: Model, parts: int, seed: int) -> int:
    layout, rng = Layout(model.id, CLASSES, list(FEATURES), ()), np.random.default_rng(seed)
    wrong = 0
    for _ in range(parts // line.revision):
        with database.write() as connection:
            revise(connection, line)
            steps = range(line.revision // line.step)
            wrong += sum(log_step(connection, line, layout, rng) for _ in steps)
    time.sleep(0.01)
    return wrong


def measure(url: str, period: Filter, wrong: int) -> str:
    """Seconds of processor time, and the peak of memory, in a process of its own."""
    with closing(Database(url, 600)) as database:
        write_statement(database, replace(period, since=now()))  # Warms the imports and caches.
        start = time.process_time()
        statement = write_statement(database, period)
        render_statement(statement.model_dump(mode="json"))
        seconds = time.process_time() - start
    errors = (each for each in statement.limits if each.name != "review")
    assert sum(each.faults.found or 0 for each in errors) == wrong
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return f"{seconds:.2f} s, {peak:.0f} MiB"


def run(url: str, line: Line, model: Model, decisions: int) -> list[str]:
    tenth = max(decisions // 10, line.revision)
    with (
        closing(Database(url)) as database,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        migrate(database)
        seed_line(database, model, Policy.model_validate(POLICY), 60)
        early, first = log_parts(database, line, model, tenth, 0), Filter(until=now())
        cells = [pool.submit(measure, url, first, early).result()]
        middle, last = log_parts(database, line, model, 8 * tenth, 1), Filter(since=now())
        late = log_parts(database, line, model, tenth, 2)
        periods = (first, early), (last, late), (Filter(), early + middle + late)
        return cells + [pool.submit(measure, url, *each).result() for each in periods]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--line", choices=LINES, action="append")
    parser.add_argument("--db")
    given, model = parser.parse_args(), fit()
    if given.db and len(given.line or LINES) > 1:
        parser.error("--db takes one --line.")
    print("| line | first tenth, alone | first tenth | last tenth | whole |\n|---|---|---|---|---|")
    for name in given.line or LINES:
        with tempfile.TemporaryDirectory() as folder:
            cells = run(
                given.db or f"sqlite:///{folder}/log.db", LINES[name], model, given.decisions
            )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
