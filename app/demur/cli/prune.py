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
    include_waiting: Annotated[
        bool,
        typer.Option("--include-waiting", help="Also delete parts that wait for an inspector."),
    ] = False,
    db: DatabaseUrl = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count them, and delete nothing.")
    ] = False,
) -> None:
    """Delete old decisions, and the learned models that only they needed, while the line runs."""
    if before is None and images_before is None:
        raise InvalidInput("Give --before, --images-before or both.")
    moment = None if before is None else _past_time(before, "--before")
    if images_before is not None:
        _prune_pictures(
            _past_time(images_before, "--images-before"), db, dry_run, not include_waiting
        )
    if moment:
        _prune_decisions(moment, db, dry_run, not include_waiting)


def _past_time(text: str, option: str) -> datetime:
    from demur.ledger.times import SKEW, now, parse_time
    from demur.shapes import stamp

    moment = parse_time(text, option)
    if moment > now() + SKEW:
        raise InvalidInput(
            f"{option} {text} is in the future, so it would take in the whole log. Nothing was "
            f"deleted. Give a time up to the present, which is {stamp(now())}.",
            field=option.strip("-"),
        )
    return moment


def _prune_pictures(moment: datetime, db: str | None, dry_run: bool, spare_waiting: bool) -> None:
    from demur.ledger.log.pictures import count_pictures
    from demur.ledger.log.pruning import ids_before, prune_pictures
    from demur.shapes import stamp

    with opened(db) as database:
        last = ids_before(database, moment).stop - 1
        with database.read() as connection:
            found = count_pictures(connection, last)
        deleted = found if dry_run else prune_pictures(database, last, spare_waiting=spare_waiting)
    verb = "Would delete up to" if dry_run else "Deleted"
    say(f"{verb} {deleted:,} pictures from before {stamp(moment)}.")
    if found > deleted:
        say(f"Kept {found - deleted:,}, whose parts still wait for an inspector.")


def _prune_decisions(moment: datetime, db: str | None, dry_run: bool, spare_waiting: bool) -> None:
    from demur.ledger.head import read_gaps
    from demur.ledger.log import pruning
    from demur.service.budget.bookkeeper import Bookkeeper
    from demur.shapes import stamp

    with opened(db) as database:
        ids = pruning.ids_before(database, moment)
        if not ids:
            say(f"No decision is from before {stamp(moment)}.")
            return
        Bookkeeper(database).catch_up()
        with database.read() as connection:
            gaps = read_gaps(connection)
            last = pruning.last_unneeded(connection, ids[-1], spare_waiting=spare_waiting)
            waiting = pruning.first_waiting(connection, ids) if spare_waiting else None
        if dry_run:
            models = len(pruning.unneeded_models(database, last))
        else:
            last = pruning.prune_through(database, ids[-1], spare_waiting=spare_waiting)
            models = pruning.prune_models(database)
    gone = gaps.trim(range(ids.start, last + 1))
    kept = gaps.trim(range(max(ids.start, last + 1), ids.stop))
    verb, keep = ("Would delete", "Would keep") if dry_run else ("Deleted", "Kept")
    if gone:
        when = f"from before {stamp(moment)}"
        say(f"{verb} {gaps.count(gone):,} decisions {when}: ids {gone[0]} to {gone[-1]}.")
    if models:
        say(f"{verb} {models:,} learned models that no decision left in the log needs.")
    if kept:
        why = (
            "that part still waits for an inspector. Record the outcomes of those that wait, or "
            "delete them too with --include-waiting"
            if waiting == kept[0]
            else "a running limit awaits audits among them, or a webhook has yet to deliver "
            "them. Prune again later"
        )
        say(f"{keep} {gaps.count(kept):,} decisions from id {kept[0]} on, since {why}.")
