"""The audit shares under which the log's decisions were made, from their revisions and steps."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools
from demur.ledger.control.steps import policies_over, read_steps, steps_over
from demur.ledger.head import read_gaps
from demur.service.steps import StepState
from demur.tables.exports.chances import EvenSample, Stretches


class ShareHistory:
    """A decision's share never changes, so each call reads only what is new."""

    def __init__(self) -> None:
        self._known = range(0)
        self._changes: list[tuple[int, float]] = []

    def read(self, connection: sa.Connection, ids: range) -> Stretches:
        """The `ids` must have been decided already."""
        if not self._known.start <= ids.start <= self._known.stop:
            self._known, self._changes = range(ids.start, ids.start), []
        for first, share in _shares_over(connection, range(self._known.stop, ids.stop)):
            if not self._changes or self._changes[-1][1] != share:
                self._changes.append((first, share))
        self._known = range(self._known.start, max(self._known.stop, ids.stop))
        shares = {max(first, ids.start): each for first, each in self._changes if first < ids.stop}
        gaps, edges = read_gaps(connection), np.array([*shares, ids.stop], np.int64)
        parts = np.array([*map(gaps.count, map(range, edges[:-1], edges[1:]))], np.float64)
        kept = parts > 0
        starts = np.append(edges[:-1][kept], ids.stop)
        return Stretches(starts, np.array([*shares.values()], np.float64)[kept], parts[kept])


def read_stretches(connection: sa.Connection, ids: range) -> Stretches:
    return ShareHistory().read(connection, ids)


def thin_audits(
    connection: sa.Connection, ids: range, numbers: Sequence[int], most: int
) -> tuple[EvenSample, Bools]:
    """An even sample of the latest `most` audits among `ids`, and which of those (n,) it keeps."""
    start = min(numbers) if len(numbers) == most else ids.start
    period = read_stretches(connection, range(start, ids.stop))
    sample = period.evened(may_start_late=True)
    return sample, sample.keeps(numbers, period.at(np.array(numbers, np.int64)))


def _shares_over(connection: sa.Connection, ids: range) -> list[tuple[int, float]]:
    """(first decision, share) wherever a revision or a step began."""
    if not ids:
        return []
    steps, policies = dict(steps_over(connection, ids)), dict(policies_over(connection, ids))
    stored = read_steps(connection, min(steps.values()), max(steps.values()))
    step, policy, shares = steps[ids.start], policies[ids.start], []
    for first in sorted(steps.keys() | policies.keys()):
        step, policy = steps.get(first, step), policies.get(first, policy)
        shares.append((first, StepState.from_dict(stored[step]).audit_share(policy["audit"])))
    return shares
