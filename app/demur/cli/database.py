"""The `--db` option, and opening the database that it names."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from demur.errors import InvalidInput

if TYPE_CHECKING:
    from demur.ledger.engine.database import Database

DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        "--db", metavar="URL", show_default="sqlite:///demur.db", help="This line's database."
    ),
]


@contextmanager
def opened(url: str | None, *, create: bool = False) -> Iterator["Database"]:
    """The database, at the present schema. Unless `create`, a mistyped URL makes no new one."""
    from demur.ledger.engine.database import Database
    from demur.ledger.engine.migrate import migrate
    from demur.ledger.schema import head
    from demur.settings import Settings

    settings = Settings.load(db=url)
    with closing(Database(settings.db, settings.db_seconds)) as database:
        if not (create or database.has_table(head)):
            raise InvalidInput(
                f"{database} holds no line. Give the --db that `demur serve` uses, or start one "
                "with `demur serve MODEL`.",
                field="db",
            )
        migrate(database, takes_over=False)
        yield database
