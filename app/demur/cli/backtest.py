"""`demur backtest`: what a line would have done with a table's parts."""

from pathlib import Path
from typing import Annotated

import typer

from demur.cli.options import TABLE_HELP, with_options
from demur.cli.pages import check_destination, write_page
from demur.cli.progress import stage_bars
from demur.cli.terminal import say, warn
from demur.tables.reading.options import ReadOptions
from demur.training.options import FitOptions


@with_options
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
    options: FitOptions,
    reading: ReadOptions,
) -> None:
    """Play a table through a line in time order, and write a page of what would have happened."""
    check_destination(out, "backtest")

    from demur.backtesting.backtest import PLAYING, Pace, run_backtest
    from demur.backtesting.page import render_page
    from demur.rules.policy.parsing import read_policy
    from demur.settings import Settings

    pace = Pace(start, delay, batch)
    policy = read_policy(constraints, Settings.load().max_constraints)
    with stage_bars(PLAYING, "Played") as progress:
        found = run_backtest(table, target, policy, pace, options, progress, reading)
    write_page(out, render_page(found), "backtest")
    for warning in found.warnings:
        warn(warning)
    say(f"{found}\n\nWrote the backtest to {out}")
