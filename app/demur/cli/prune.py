"""`demur prune`."""

from datetime import datetime
from typing import Annotated

import typer

from demur.cli.database import DatabaseUrl, opened
from demur.cli.terminal import say
from demur.errors import InvalidInput


def prune(
    before: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="A date or a time; in UTC unless it has an offset."),
    ] = None,
    images_before: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="Delete the pictures from before this, and keep the rest."
        ),
    ] = None,
    db: DatabaseUrl = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count them, and delete nothing.")
    ] = False,
) -> None:
    """Delete old decisions, and the learned models that only they needed, while the line runs."""
    from demur.ledger.times import parse_time

    if before is None and images_before is None:
        raise InvalidInput("Give --before, --images-before or both.")
    moment = None if before is None else parse_time(before, "--before")
    if images_before is not None:
        _prune_pictures(parse_time(images_before, "--images-before"), db, dry_run)
    if moment:
        _prune_decisions(moment, db, dry_run)


def _prune_pictures(moment: datetime, db: str | None, dry_run: bool) -> None:
    from demur.ledger.pictures import count_pictures
    from demur.ledger.pruning import ids_before, prune_pictures
    from demur.ledger.times import stamp

    with opened(db) as database:
        last = ids_before(database, moment).stop - 1
        with database.read() as connection:
            found = count_pictures(connection, last)
        deleted = found if dry_run else prune_pictures(database, last, spare_waiting=True)
    verb = "Would delete up to" if dry_run else "Deleted"
    say(f"{verb} {deleted:,} pictures from before {stamp(moment)}.")
    if found > deleted:
        say(f"Kept {found - deleted:,}, whose parts still wait for an inspector.")


def _prune_decisions(moment: datetime, db: str | None, dry_run: bool) -> None:
    from demur.ledger.pruning import ids_before, prune_models, prune_through, unneeded_models
    from demur.ledger.times import stamp
    from demur.service.budget.bookkeeper import Bookkeeper

    with opened(db) as database:
        ids = ids_before(database, moment)
        if not ids:
            say(f"No decision is from before {stamp(moment)}.")
            return
        kept = ids[:0]
        if not dry_run:
            Bookkeeper(database).catch_up()
            deleted = prune_through(database, ids[-1]) + 1 - ids.start
            ids, kept = ids[:deleted], ids[deleted:]
        models = len(unneeded_models(database, ids[-1])) if dry_run else prune_models(database)
    verb = "Would delete" if dry_run else "Deleted"
    if ids:
        when = f"from before {stamp(moment)}"
        say(f"{verb} {len(ids):,} decisions {when}: ids {ids[0]} to {ids[-1]}.")
    if models:
        say(f"{verb} {models:,} learned models that no decision left in the log needs.")
    if kept:
        say(
            f"Kept {len(kept):,} decisions from id {kept[0]} on, since a running limit awaits "
            "audits among them, or a webhook has yet to deliver them. Prune again later."
        )
