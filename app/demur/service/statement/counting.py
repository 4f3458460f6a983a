"""Reads a period's decisions in short pieces, counts them, and enters them in each limit's record.

Only totals are kept, so memory does not grow with the number of decisions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools, Ints
from demur.evaluation.losses import UNKNOWN
from demur.evaluation.sums import DecidedParts
from demur.evaluation.verdicts import LimitRecord
from demur.ledger.head import read_head
from demur.ledger.log.periods import StatedPeriod, select_period
from demur.ledger.log.reading import DecisionRows, read_decisions
from demur.ledger.log.search import Filter
from demur.rules.policy.constraint import TESTED, Constraint
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import SegmentLimit
from demur.rules.policy.wording import says
from demur.rules.rule.menu import KINDS, LABEL
from demur.service.monitor.revision_limits import LimitsHistory, RevisionLimits, held_by_alarm
from demur.service.statement.resources import LimitVersion

_ROWS_AT_ONCE = 2_500
# An entry in a record costs much the same for a few parts as for thousands, and each segment has a
# record. So pieces wait, as a few arrays, until there are so many parts or the limits change.
_PARTS_TO_ENTER = 100_000


@dataclass
class NamedLimit:
    """What one name stood for in the period, and its record.

    versions  the parts under each form that it had, the `latest` among them
    in_force  the parts of any segment that were decided while the policy had it
    tested    the models on whose held-out rows it was certified or cross-validated
    """

    record: LimitRecord = field(default_factory=LimitRecord)
    versions: Counter[LimitVersion] = field(default_factory=Counter)
    latest: LimitVersion | None = None
    in_force: int = 0
    confidence: float = 0.0
    has_priors: bool = False
    is_on_workload: bool = False
    tested: dict[str, None] = field(default_factory=dict)

    def add(self, policy: Policy, limit: Constraint, models: Iterable[str], parts: int) -> None:
        guarantee, words = policy.guarantee_of(limit), says(limit, by_lot=False)
        self.latest = LimitVersion.of(limit, says=words, guarantee=guarantee, parts=0)
        self.versions[self.latest] += parts
        self.confidence = max(self.confidence, policy.confidence)
        self.has_priors |= policy.priors is not None
        self.is_on_workload |= any(each.rate == "workload" for each in limit.terms or (limit,))
        if guarantee in TESTED:
            self.tested |= dict.fromkeys(models)


class _Piece(NamedTuple):
    """Some parts of one revision, with their segments (n,)."""

    revision: int
    model: str
    parts: DecidedParts
    cells: Ints


class PeriodTotals:
    """`counts` has the members of `PeriodCounts` and the kinds of answer, as has each revision."""

    def __init__(self, period: StatedPeriod) -> None:
        self.period = period
        self.counts = Counter[str]()
        self.revisions = defaultdict[int, Counter[str]](Counter)
        self.limits = defaultdict[str, NamedLimit](NamedLimit)
        self._waiting: list[_Piece] = []
        self._waiting_parts = 0
        self._waiting_under: RevisionLimits | None = None

    def add(self, limits: RevisionLimits, rows: DecisionRows, is_held: Bools) -> None:
        """The next decisions, all of one revision. `is_held` (n,) if the line itself held them."""
        if limits is not self._waiting_under or self._waiting_parts >= _PARTS_TO_ENTER:
            self.enter_waiting()
        number, parts = int(rows.revision[0]), limits.parts(rows)
        self._waiting.append(_Piece(number, rows.model[0], parts, limits.cells(rows)))
        self._waiting_parts, self._waiting_under = self._waiting_parts + len(rows), limits
        has_outcome = parts.truths != UNKNOWN
        flags = {
            "audits": rows.audit,
            "audits_answered": rows.audit & has_outcome,
            "audits_missing": rows.audit & ~has_outcome,
            "other_outcomes": ~rows.audit & has_outcome,
            "never_drawn": rows.audit_probability == 0,
            "held_labels": is_held & (rows.kind == LABEL),
            **{name: rows.kind == kind for kind, name in enumerate(KINDS)},
        }
        counts = {name: int(each.sum()) for name, each in flags.items()}
        self._count(number, decisions=len(rows), **counts)

    def enter_waiting(self) -> None:
        """Bring `limits`, and the counts of uncovered parts, up to date."""
        if not (self._waiting and self._waiting_under):
            return
        numbers, models, pieces, segments = zip(*self._waiting, strict=True)
        parts, cells = DecidedParts.join(pieces), np.concatenate(segments)
        policy, is_covered = self._waiting_under.policy, np.zeros(len(cells), bool)
        for name, limit in self._waiting_under.limits.items():
            named, inside = self.limits[name], np.flatnonzero(limit.covers(cells))
            is_covered[inside] = True
            named.in_force += len(cells)
            if len(inside):
                named.record.add(limit, parts if len(inside) == len(cells) else parts[inside])
            if len(inside) or self._lists_without_parts(limit.constraint):
                named.add(policy, limit.constraint, models, len(inside))
        uncovered = np.repeat(numbers, list(map(len, segments)))[~is_covered]
        for number, count in Counter(uncovered.tolist()).items():
            self._count(number, uncovered=count)
        self._waiting, self._waiting_parts = [], 0

    def _count(self, revision: int, **counts: int) -> None:
        self.counts.update(counts)
        self.revisions[revision].update(counts)

    def _lists_without_parts(self, limit: Constraint) -> bool:
        """Not a segment that is unknown, nor the other segments when one context is asked for."""
        if not isinstance(limit, SegmentLimit) or not limit.values:
            return True
        return not (limit.unknown or self.period.wanted.context)


def count_period(connection: sa.Connection, wanted: Filter) -> PeriodTotals:
    """No lock is taken. If a prune overtakes the reading, it starts again on what is left."""
    while (totals := _read(connection, select_period(connection, wanted))) is None:
        pass
    return totals


def _read(connection: sa.Connection, period: StatedPeriod) -> PeriodTotals | None:
    totals, history = PeriodTotals(period), LimitsHistory(most=1)
    for ids in period.chunks(connection, _ROWS_AT_ONCE):
        rows = read_decisions(connection, ids, "truth", "context", as_of=period.last_outcome)
        rows = rows[~rows.retest]
        held = rows.id[rows.reason.astype(bool) | held_by_alarm(connection, rows)]
        if read_head(connection).last_pruned >= period.ids.start:
            return None
        for limits, some in history.split(connection, rows):
            totals.add(limits, some, np.isin(some.id, held))
    totals.enter_waiting()
    return totals
