"""Fits the first rows, and plays the rest under a policy and under a fixed certified rule."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from demur.backtesting.fixed import run_fixed
from demur.backtesting.line import play_line
from demur.backtesting.page import render_page, summarise
from demur.backtesting.parts import cut_table, read_parts
from demur.backtesting.run import Run
from demur.errors import InvalidInput, PolicyRefused
from demur.in_process import Table, as_arguments
from demur.messages import option
from demur.rules.policy.parsing import parse_policy, read_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import raise_if_refused
from demur.rules.solver import solve_policy
from demur.settings import Settings
from demur.tables.reading.options import DEFAULTS, ReadOptions
from demur.tables.reading.reader import read_table
from demur.tables.schema.missing import MissingValues
from demur.training.fitting import fit_model
from demur.training.options import FitOptions, Progress

PLAYING = "parts"
"""The stage of progress that follows those of the fit."""
MOST_BATCH = 10_000


@dataclass(frozen=True)
class Pace:
    """In rows: those that are fitted, an outcome's delay, and those decided at a time."""

    start: int
    delay: int = 0
    batch: int = 25

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, bool) or not hasattr(value, "__index__"):
                raise InvalidInput(option(name) + f" must be a whole number, not {value!r}.")
        if self.delay < 0:
            raise InvalidInput(option("delay") + f" must be 0 or more, not {self.delay}.")
        if not 1 <= self.batch <= MOST_BATCH:
            raise InvalidInput(
                option("batch") + f" must be from 1 to {MOST_BATCH:,}, not {self.batch}."
            )


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """What the `line` would have done with the table of this `name`, beside a `fixed` rule.

    `fixed` is None if that rule is refused or is the line's own, and `no_fixed` says which.
    """

    name: str
    line: Run
    fixed: Run | None
    no_fixed: str | None
    pace: Pace
    seed: int
    warnings: list[str]

    @property
    def runs(self) -> list[Run]:
        return [self.line, self.fixed] if self.fixed else [self.line]

    def save(self, path: Path | str) -> None:
        """Write the page that `demur backtest` writes."""
        Path(path).write_text(render_page(self), encoding="utf-8", errors="replace")

    def __repr__(self) -> str:
        return summarise(self)


@as_arguments("target", *(each.name for kind in (Pace, FitOptions) for each in fields(kind)))
def backtest(
    table: Table,
    target: str,
    *,
    start: int,
    constraints: Policy | Mapping[str, Any] | Path | str,
    delay: int = Pace.delay,
    batch: int = Pace.batch,
    progress: Progress | None = None,
    **options: Any,
) -> Backtest:
    """What `demur backtest` does. Further `options` are those of `fit`, less `certify`.

    `progress` is called with the name of a stage and the share of it that is done.
    """
    pace, fitting = Pace(start, delay, batch), FitOptions(**options)
    if isinstance(constraints, Path | str):
        policy = read_policy(Path(constraints), Settings.load().max_constraints)
    else:
        policy = parse_policy(constraints)
    return run_backtest(table, target, policy, pace, fitting, progress or (lambda *_: None))


def run_backtest(
    source: Table,
    target: str,
    policy: Policy,
    pace: Pace,
    options: FitOptions,
    progress: Progress,
    reading: ReadOptions = DEFAULTS,
) -> Backtest:
    """Raises PolicyRefused if the line could not start."""
    missing, seed = MissingValues(options.missing), options.seed
    table = read_table(source, reading, target=target, text=options.text_columns, missing=missing)
    first, rest, notices = cut_table(table, pace.start, target, options.time)
    options = replace(options, keep_rows=options.keep_rows or (policy.learn and not options.scores))
    try:
        model = fit_model(first, target, options, progress=progress)
    except InvalidInput as error:
        raise InvalidInput(
            f"The first {pace.start:,} rows cannot be fitted. " + error.message, **error.facts
        ) from None
    parts = read_parts(rest, model, options)
    seconds = Settings.load().solve_seconds
    with threadpool_limits(1, user_api="blas"):  # As in a server.
        try:
            solution = raise_if_refused(solve_policy(model.evidence, policy, seconds))
        except (InvalidInput, PolicyRefused) as error:
            raise type(error)(
                f"No line could start with this policy on a model of the first {pace.start:,} "
                "rows. " + error.message,
                **error.facts,
            ) from None
        report = partial(progress, PLAYING)
        report(0.0)
        record = play_line(
            model, policy, parts, delay=pace.delay, batch=pace.batch, seed=seed, progress=report
        )
        fixed = run_fixed(model, parts, policy, seed, seconds)
    return Backtest(
        Path(source).name if isinstance(source, Path | str) else "a table",
        Run.of("Your policy", parts, record),
        fixed if isinstance(fixed, Run) else None,
        fixed if isinstance(fixed, str) else None,
        pace,
        seed,
        [*notices, *parts.warnings, *solution.result.warnings, *model.card["warnings"]],
    )
