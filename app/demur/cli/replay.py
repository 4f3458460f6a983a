"""`demur replay`."""

import json
from typing import Annotated

import typer

from demur.cli.database import DatabaseUrl, opened
from demur.cli.terminal import tell, warn


def replay(
    id: Annotated[int, typer.Argument(min=1, max=2**63 - 1, help="A decision's id.")],
    db: DatabaseUrl = None,
) -> None:
    """Decide a logged row again, under its own revision. Another answer gives the status 1."""
    from demur.service.log.replay import Replayer

    with opened(db) as database:
        done = Replayer(database).replay(id)
    document = done.again | {"features": done.features, "matches": not done.differences}
    typer.echo(json.dumps(document, indent=2))
    if done.differences:
        logged = json.dumps({field: done.logged[field] for field in done.differences})
        warn(f"Decision {id} was logged otherwise: {logged}", label="Error")
        raise typer.Exit(1)
    tell(f"Decision {id} comes out as it was logged, under revision {done.logged['revision']}.")
