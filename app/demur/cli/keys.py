"""`demur keys`."""

from typing import Annotated, Literal

import typer

from demur.cli.database import DatabaseUrl, opened
from demur.cli.terminal import say, tell, warn

keys = typer.Typer(no_args_is_help=True, help="Make, list and revoke API keys.")

Name = Annotated[str, typer.Argument(help="Whose key it is. Revisions name it as their author.")]
Role = Literal["predict", "read", "review", "operate"]


@keys.command()
def create(
    name: Name,
    role: Annotated[Role, typer.Option(help="What the key may do.")],
    db: DatabaseUrl = None,
) -> None:
    """Print a new key. From the first one on, every caller needs a key."""
    from demur.service.keys import create_key

    with opened(db, create=True) as database:
        say(create_key(database, name, role))
    tell(
        f"This {role} key for {database} cannot be shown again. "
        "Send it as `Authorization: Bearer KEY`."
    )


@keys.command("list")
def show(db: DatabaseUrl = None) -> None:
    """List each key's name, role and dates."""
    from demur.ledger.callers.keys import list_keys
    from demur.shapes import stamp

    with opened(db) as database, database.read() as connection:
        found = list_keys(connection)
    if not found:
        tell(f"{database} has no keys. `demur keys create NAME --role ROLE` makes one.")
    width = max((len(key.name) for key in found), default=0)
    for key in found:
        revoked = f"  revoked {stamp(key.revoked_at)}" if key.revoked_at else ""
        say(f"{key.name:{width}}  {key.role:7}  created {stamp(key.created_at)}{revoked}")


@keys.command()
def revoke(name: Name, db: DatabaseUrl = None) -> None:
    """Revoke a key. Once this has ended, no replica accepts it."""
    from demur.ledger.callers.keys import list_keys
    from demur.service.keys import revoke_key

    with opened(db) as database:
        revoke_key(database, name)
        with database.read() as connection:
            none_left = all(key.revoked_at for key in list_keys(connection))
    say(f"The key {name} is revoked.")
    if none_left:
        warn("That was the last key, so the service refuses every caller until another is made.")
