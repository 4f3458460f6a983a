"""Leases give work to one holder until a stored time, so that what a dead one held comes free."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from demur.ledger.times import now


@dataclass(frozen=True)
class Lease:
    """It lasts `seconds`. An end over `slack` times as far off was stamped by a wrong clock."""

    seconds: float
    slack: int = 2

    def end(self) -> datetime:
        return now() + timedelta(seconds=self.seconds)

    def grant(self) -> dict[str, Any]:
        """The columns to store for a new holder."""
        return {"holder": secrets.token_hex(8), "until": self.end()}

    def span(self) -> tuple[datetime, datetime]:
        """It is held if its end lies between these."""
        return now(), now() + self.slack * timedelta(seconds=self.seconds)

    def is_held(self, until: datetime | None) -> bool:
        present, farthest = self.span()
        return until is not None and present < until <= farthest
