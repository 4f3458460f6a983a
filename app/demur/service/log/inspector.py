"""Tells one inspector from another."""

from typing import NamedTuple

from demur.ledger.log.outcomes import Outcome
from demur.tables.cells import fold


def is_same_name(one: str | None, other: str | None) -> bool:
    """`bench 1` is `Bench 1`. No name is the same as any."""
    return bool(one and other and fold(one) == fold(other))


class Inspector(NamedTuple):
    """`by` is the name that a request gives, and `author` that of its key."""

    by: str | None
    author: str | None

    @property
    def name(self) -> str | None:
        return (self.by or "").strip() or self.author

    def may_have_made(self, outcome: Outcome) -> bool:
        """Several people may share a key. Only if both give a name are they known to be two."""
        maker = Inspector(outcome.inspector, outcome.author)
        by_key = self.author is not None and self.author == maker.author
        return is_same_name(self.name, maker.name) or (
            by_key and self.author in (self.name, maker.name)
        )
