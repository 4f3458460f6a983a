"""`demur statement`."""

from pathlib import Path
from typing import Annotated

import typer

from demur.cli.database import DatabaseUrl, opened
from demur.cli.pages import check_destination, write_page
from demur.cli.terminal import say, warn
from demur.errors import InvalidInput


def statement(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="A date or a time; in UTC unless it has an offset."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="The period ends just before this.")
    ] = None,
    context: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Only parts with this context. May be repeated."),
    ] = None,
    db: DatabaseUrl = None,
) -> None:
    """Write what the audits prove about each limit in a period, as one HTML page."""
    from demur.reports.statement import render_statement
    from demur.service.statement.document import parse_period, write_statement
    from demur.tables.schema.context import read_context

    pairs = dict(each.partition("=")[::2] for each in context or ())
    if not all(pairs.values()):
        raise InvalidInput("--context takes a name and a value, such as press=A.")
    wanted = parse_period(since, until, "--{}", read_context(pairs))
    check_destination(out, "statement")
    with opened(db) as database:
        written = write_statement(database, wanted)
    write_page(out, render_statement(written.model_dump(mode="json")), "statement")
    for notice in written.notices:
        warn(notice)
    for caveat in dict.fromkeys(each for limit in written.limits for each in limit.caveats):
        warn(f"The fit left a doubt about the certificates. {caveat}")
    for limit in written.limits:
        reserved = ", with reservations" if limit.reservations else ""
        say(f"{limit.name}: {limit.verdict}{reserved}. {limit.reason}")
    say(f"Wrote the statement on {written.decisions:,} decisions to {out}")
