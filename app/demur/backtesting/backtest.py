"""The backtest of the Python API."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from demur.backtesting.comparison import Comparison, Pace, compare_lines
from demur.backtesting.page import render_page, summarise
from demur.in_process import Table, as_arguments, as_fit_options
from demur.rules.policy.parsing import parse_policy, read_policy
from demur.rules.policy.policy import Policy
from demur.settings import Settings
from demur.tables.reading.reader import read_table
from demur.tables.schema.missing import MissingValues
from demur.training.options import FitOptions, Progress


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Comparison):
    """What the `line` would have done, beside a `fixed` certified rule."""

    name: str

    def save(self, path: Path | str) -> None:
        """Write the page that `demur backtest` writes."""
        Path(path).write_text(render_page(self, self.name), encoding="utf-8", errors="replace")

    def __repr__(self) -> str:
        return "\n".join(summarise(self))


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
    pace, fitting = Pace(start, delay, batch), as_fit_options(**options)
    if isinstance(constraints, Path | str):
        policy = read_policy(Path(constraints), Settings.load().max_constraints)
    else:
        policy = parse_policy(constraints)
    missing = MissingValues(fitting.missing)
    rows = read_table(table, target=target, text=fitting.text_columns, missing=missing)
    found = compare_lines(rows, target, policy, pace, fitting, progress or (lambda *_: None))
    name = Path(table).name if isinstance(table, Path | str) else "a table"
    return Backtest(**vars(found), name=name)
