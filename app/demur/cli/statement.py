"""`demur statement`."""

from pathlib import Path
from typing import Annotated

import typer

from demur.cli.database import DatabaseUrl, opened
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
    if out.suffix.lower() not in (".html", ".htm"):  # Or a slip could overwrite the database.
        raise InvalidInput(f"--out must name a file that ends in .html, not {out}.")
    with opened(db) as database:
        document = write_statement(database, wanted)
    try:
        out.write_text(render_statement(document), encoding="utf-8", errors="replace")
    except OSError as error:
        raise InvalidInput(f"The statement cannot be written to {out}: {error.strerror}.") from None
    for notice in document["notices"]:
        warn(notice)
    for caveat in dict.fromkeys(each for limit in document["limits"] for each in limit["caveats"]):
        warn(f"The fit left a doubt about the certificates. {caveat}")
    for limit in document["limits"]:
        reserved = ", with reservations" if limit["reservations"] else ""
        say(f"{limit['name']}: {limit['verdict']}{reserved}. {limit['reason']}")
    say(f"Wrote the statement on {document['decisions']:,} decisions to {out}")
