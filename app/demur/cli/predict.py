"""`demur predict`: decide every row of a file, with no service."""

from collections import Counter
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.options import TABLE_HELP, with_options
from demur.cli.progress import progress_bar
from demur.cli.terminal import say, warn
from demur.errors import InvalidInput
from demur.tables.reading.options import ReadOptions

if TYPE_CHECKING:
    from demur.model.model import Model
    from demur.rules.policy.policy import Policy
    from demur.rules.rule.rule import Rule
    from demur.tables.writing import Row


@with_options
def predict(
    model: Annotated[Path, typer.Argument(help="A bundle.")],
    data: Annotated[Path, typer.Argument(help=f"{TABLE_HELP} Or a folder of pictures.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .jsonl or .parquet file.")],
    constraints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A policy, as JSON.")
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Decide every row of a table as the service would, and write the decisions to a file."""
    from threadpoolctl import threadpool_limits

    from demur.deciding.reading import read_parts
    from demur.deciding.tables import TableDecider
    from demur.model.bundle.storage import load_bundle
    from demur.tables.reading.notices import Notices
    from demur.tables.writing import find_writer, write_rows

    find_writer(out)
    if out.resolve() == data.resolve():
        raise InvalidInput(f"--out would replace the table {data}. Name another file.")
    fitted = load_bundle(model)
    rule, policy = _solve(fitted, constraints)
    kinds, notices = Counter({"label": 0, "subset": 0, "reject": 0}), Notices()
    warned, first_warning = 0, ""

    def count(rows: list["Row"]) -> list["Row"]:
        nonlocal warned, first_warning
        kinds.update(row["decision"] for row in rows)
        for row in filter(itemgetter("warnings"), rows):
            warned += 1
            first_warning = first_warning or f"row {row['row']}: {row['warnings'][0]}"
        return rows

    # One thread, as in a server, so that the scores are its own.
    with progress_bar("Deciding") as progress, threadpool_limits(1, user_api="blas"):
        chunks = read_parts(data, fitted, options, progress=progress, notices=notices)
        first = next(chunks)
        decider = TableDecider(fitted, rule, first, policy)
        decided = map(decider.decide, chain([first], chunks))
        write_rows(out, decider.layout, map(count, decided))
    for notice in notices.messages():
        warn(notice)
    if warned:
        warn(f"Rows with warnings: {warned:,}. The first is {first_warning}")
    counts = ", ".join(f"{kind} {count:,}" for kind, count in kinds.items())
    say(f"Wrote {kinds.total():,} decisions to {out}: {counts}.")


def _solve(model: "Model", constraints: Path | None) -> "tuple[Rule, Policy | None]":
    """The rule of the first revision of `demur serve MODEL --constraints FILE`."""
    from demur.rules.policy.parsing import read_policy
    from demur.rules.policy.policy import Policy
    from demur.rules.results.results import raise_if_refused
    from demur.rules.running.wording import offline_notices
    from demur.rules.solver import solve_policy
    from demur.settings import Settings

    settings = Settings.load()
    policy = Policy(constraints=[])
    if constraints is not None:
        policy = read_policy(constraints, settings.max_constraints)
    solution = raise_if_refused(solve_policy(model.evidence, policy, settings.solve_seconds))
    if constraints is None:
        warn("No limits are set, so every part is held. --constraints sets them.")
    elif not policy.constraints:
        warn("No limits are set, so nothing is promised. --constraints sets them.")
    for warning in (*offline_notices(solution.result), *solution.result.warnings):
        warn(warning)
    return solution.rule, policy if constraints else None
