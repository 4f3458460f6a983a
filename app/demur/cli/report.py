"""`demur report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.options import with_options
from demur.cli.pages import check_destination, write_page
from demur.cli.terminal import say, warn
from demur.errors import InvalidInput, PolicyRefused
from demur.tables.reading.options import ReadOptions

if TYPE_CHECKING:
    from demur.model.model import Model
    from demur.rules.results.results import Solution


@with_options
def report(
    model: Annotated[Path, typer.Argument(help="A bundle.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    data: Annotated[
        Path | None,
        typer.Argument(help="A labelled table, or a line's export. By default, the held-out rows."),
    ] = None,
    constraints: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A policy, as JSON.", show_default="an example"),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="DATA's column of classes.", show_default="as fitted"),
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Write a model's report, as one HTML page that needs nothing else."""
    from demur.model.bundle.storage import load_bundle
    from demur.reports.page import render_report
    from demur.reports.sample import score_table
    from demur.reports.subject import Subject

    if data is None and (target or reading != ReadOptions()):
        raise InvalidInput("--target and the options for reading need a table: give DATA.")
    check_destination(out, "report")
    fitted, table = load_bundle(model), None
    if data is not None:
        table = score_table(fitted, data, data.name, target, reading)
        for warning in table.warnings:
            warn(warning)
    solution = _solve(fitted, constraints)
    origin = f"From {constraints.name}" if constraints else "An example, since none was given"
    subject = Subject(fitted, solution.policy, solution.rule, solution.result, origin, table)
    write_page(out, render_report(subject), "report")
    say(f"Wrote the report on model {fitted.id} to {out}")


def _solve(model: "Model", constraints: Path | None) -> "Solution":
    from demur.reports.frontier import solve_example
    from demur.rules.policy.parsing import read_policy
    from demur.rules.results.results import Refusal
    from demur.rules.solver import solve_policy
    from demur.settings import Settings

    if constraints is None:
        return solve_example(model.evidence)
    settings = Settings.load()
    policy = read_policy(constraints, settings.max_constraints)
    output = solve_policy(model.evidence, policy, settings.solve_seconds)
    if isinstance(output, Refusal):
        raise PolicyRefused(
            f"{output.detail} `demur solve` prints the whole refusal, and a report without "
            "--constraints shows what the model can reach."
        )
    return output
