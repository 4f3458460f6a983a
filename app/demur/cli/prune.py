"""`demur prune`."""

from typing import Annotated

import typer

from demur.cli.database import DatabaseUrl, opened
from demur.cli.terminal import say


def prune(
    before: Annotated[
        str, typer.Option(metavar="DATE", help="A date or a time; in UTC unless it has an offset.")
    ],
    db: DatabaseUrl = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count them, and delete nothing.")
    ] = False,
) -> None:
    """Delete old decisions, and the learned models that only they needed, while the line runs."""
    from demur.ledger.pruning import ids_before, prune_models, prune_through, unneeded_models
    from demur.ledger.times import parse_time, stamp
    from demur.service.budget.bookkeeper import Bookkeeper

    moment = parse_time(before, "--before")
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
