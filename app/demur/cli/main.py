"""The `demur` command."""

import io
import sys
from typing import Annotated

import typer

from demur.cli.backtest import backtest
from demur.cli.demo import demo
from demur.cli.deploy import deploy
from demur.cli.fit import fit
from demur.cli.keys import keys
from demur.cli.predict import predict
from demur.cli.prune import prune
from demur.cli.replay import replay
from demur.cli.report import report
from demur.cli.sample import sample
from demur.cli.serve import serve
from demur.cli.solve import solve
from demur.cli.statement import statement
from demur.cli.terminal import warn
from demur.cli.webhooks import webhooks
from demur.errors import DemurError
from demur.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    demo,
    sample,
    fit,
    serve,
    solve,
    predict,
    report,
    backtest,
    deploy,
    replay,
    statement,
    prune,
):
    app.command()(command)
app.add_typer(keys, name="keys")
app.add_typer(webhooks, name="webhooks")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"demur {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Classifiers that know when not to answer, under limits that hold."""


def main() -> None:
    """Run a command. A user's mistake ends in its message and the status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a class's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="demur")
    except DemurError as error:
        warn(error.detail, label="Error")
        sys.exit(1)
