"""`demur backtest`: what a line would have done with a table's parts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.fit_options import with_fit_options
from demur.cli.pages import check_destination, write_page
from demur.cli.progress import stage_bars
from demur.cli.table_options import TABLE_HELP, Decimal, Encoding, Separator, Sheet
from demur.cli.terminal import say, warn

if TYPE_CHECKING:
    from demur.training.options import FitOptions


@with_fit_options
def backtest(
    table: Annotated[Path, typer.Argument(help=f"{TABLE_HELP} Its rows are played by time.")],
    *,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of classes.")],
    start: Annotated[
        int, typer.Option(metavar="ROWS", help="How many rows the first model is fitted on.")
    ],
    constraints: Annotated[Path, typer.Option(metavar="FILE", help="A policy, as JSON.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    delay: Annotated[
        int,
        typer.Option(metavar="ROWS", help="How many parts go by before a held one is answered."),
    ] = 0,
    batch: Annotated[
        int, typer.Option(metavar="ROWS", help="How many parts are decided at a time.")
    ] = 25,
    options: "FitOptions",
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Play a table through a line in time order, and write a page of what would have happened."""
    check_destination(out, "backtest")

    from demur.backtesting.comparison import PLAYING, Pace, compare_lines
    from demur.backtesting.page import render_page, summarise
    from demur.rules.policy.parsing import read_policy
    from demur.settings import Settings
    from demur.tables.reading.options import ReadOptions
    from demur.tables.reading.reader import read_table
    from demur.tables.schema.missing import MissingValues

    pace = Pace(start, delay, batch)
    policy = read_policy(constraints, Settings.load().max_constraints)
    reading = ReadOptions(separator=separator, decimal=decimal, encoding=encoding, sheet=sheet)
    missing = MissingValues(options.missing)
    rows = read_table(table, reading, target=target, text=options.text_columns, missing=missing)
    with stage_bars(PLAYING, "Played") as progress:
        found = compare_lines(rows, target, policy, pace, options, progress)
    write_page(out, render_page(found, table.name), "backtest")
    for warning in found.warnings:
        warn(warning)
    say("\n".join([*summarise(found), "", f"Wrote the backtest to {out}"]))
