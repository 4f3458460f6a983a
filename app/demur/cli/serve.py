"""`demur serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.database import DatabaseUrl
from demur.cli.terminal import say, warn

if TYPE_CHECKING:
    from demur.service.startup import Start


def serve(
    model: Annotated[
        Path | None, typer.Argument(help="A bundle. Only an empty database needs one.")
    ] = None,
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1", help="Address.")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000", help="Port.")] = None,
    db: DatabaseUrl = None,
    workers: Annotated[int | None, typer.Option(show_default="1", help="Processes.")] = None,
    constraints: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The policy that an empty database starts on."),
    ] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="While there is no key, answer anyone anywhere.")
    ] = False,
) -> None:
    """Serve a model over HTTP. Each option is also a variable: --db is DEMUR_DB."""
    from demur.api.server import check_address, run
    from demur.service.startup import prepare
    from demur.settings import Settings

    settings = Settings.load(
        model=model,
        host=host,
        port=port,
        db=db,
        workers=workers,
        constraints=constraints,
        no_auth=no_auth or None,
    )
    url = check_address(settings)
    announce(prepare(settings), url)
    run(settings)


def announce(start: "Start", url: str) -> None:
    """Say what is about to be served, and under which limits."""
    from demur.rules.results.results import Result
    from demur.rules.running.wording import word_guarantee

    for notice in start.notices:
        warn(notice)
    revision = start.revision
    say(f"Model {revision.model}, revision {revision.revision}, logged in {start.database}")
    fragile = (revision.rule.get("steering") or {}).get("fragile", ())
    for limit in Result.model_validate(revision.result).constraints:
        proviso = ", unless a running limit has moved the rule" if limit.name in fragile else ""
        say(f"  {limit.says} ({word_guarantee(limit)}{proviso})")
    say(f"Serving on {url}: the console is there, and the API at {url}/docs. Ctrl-C stops it.")
