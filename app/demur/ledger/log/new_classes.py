"""How many parts were found to be of each class that their model lacked. Pruning leaves these."""

from collections.abc import Mapping

import sqlalchemy as sa

from demur.ledger.schema import new_classes


def read_new_classes(connection: sa.Connection) -> dict[str, int]:
    """By name, in order, the parts whose latest outcome is of that class."""
    return dict(sorted((name, parts) for name, parts in connection.execute(new_classes.select())))


def count_new_classes(connection: sa.Connection, changes: Mapping[str, int]) -> None:
    """Add to the counts, and forget a class that has no part left. The head must be locked."""
    for name, change in changes.items():
        if change:
            update = new_classes.update().where(new_classes.c.name == name)
            if not connection.execute(update.values(parts=new_classes.c.parts + change)).rowcount:
                connection.execute(new_classes.insert(), {"name": name, "parts": change})
    if any(change < 0 for change in changes.values()):
        connection.execute(new_classes.delete().where(new_classes.c.parts <= 0))
