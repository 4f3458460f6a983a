"""A line that goes wrong and is mended, again and again, for a running limit to answer."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import cycle

import numpy as np
import pandas as pd

from demur.client import Client
from demur.demos.traffic import Traffic

POLICY = {
    "constraints": [{"rate": "error", "max": 0.05}],
    "guarantee": "running",
    "audit": 0.2,  # Far more than a line would inspect, so that it all takes minutes.
    "costs": {"reject": 0.5},
}
ROUND = range(180)
"""The seconds of one round."""

DRIFTING = range(20, 80)
_MOST_MIXED = 0.4
_PARTS_A_SECOND = 25
_INSPECTION = timedelta(seconds=3)
_NEWS = {
    DRIFTING.start: "The gauge begins to mix up parts. The model cannot tell, but audits can.",
    DRIFTING.stop: "The gauge is mended.",
}


class DriftingLine:
    """`draw` is as for `Traffic`. `tell` hears of the gauge, and of each limit's new state."""

    def __init__(
        self, client: Client, draw: Callable[[int], pd.DataFrame], tell: Callable[[str], None]
    ) -> None:
        self._client, self._draw, self._tell = client, draw, tell
        self._traffic = Traffic(client, self._measure)
        self._rng = np.random.default_rng(2)
        self._mixed = 0.0
        self._states: dict[str, str] = {}

    def run(self) -> None:
        for second in cycle(ROUND):
            self.play(second, answering=datetime.now(UTC) - _INSPECTION)
            time.sleep(1)

    def play(self, second: int, answering: datetime) -> None:
        """One second of a round. The inspector answers what was held before `answering`."""
        worn = (second - DRIFTING.start + 1) / len(DRIFTING) if second in DRIFTING else 0.0
        self._mixed = _MOST_MIXED * worn
        if news := _NEWS.get(second):
            self._tell(news)
        self._traffic.send(_PARTS_A_SECOND)
        self._traffic.inspect(answering)
        for limit in self._client.budget()["limits"]:
            if limit["state"] != self._states.get(limit["name"], "normal"):
                self._tell(f"  {limit['status']}")
            self._states[limit["name"]] = limit["state"]

    def _measure(self, parts: int) -> pd.DataFrame:
        """A part that is mixed up has the measurements of another."""
        table, others = self._draw(parts), self._draw(parts)
        is_mixed = self._rng.random(parts) < self._mixed
        return table.assign(label=np.where(is_mixed, others["label"], table["label"]))
