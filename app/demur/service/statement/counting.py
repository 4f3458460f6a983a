"""Reads a period's decisions in short pieces, counts them, and enters them in each limit's record.

Only totals outlive a piece, so memory does not grow with the number of decisions.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools
from demur.evaluation.losses import UNKNOWN
from demur.evaluation.verdicts import LimitRecord
from demur.ledger.control.steps import read_steps
from demur.ledger.head import read_head
from demur.ledger.log.periods import Period, select_period
from demur.ledger.log.reading import DecisionRows, read_decisions
from demur.ledger.log.search import Filter
from demur.rules.policy.constraint import TESTED, Constraint
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import SegmentLimit
from demur.rules.policy.wording import says
from demur.rules.rule.menu import KINDS, LABEL
from demur.service.monitor.revision_limits import LimitsHistory, RevisionLimits
from demur.service.statement.resources import LimitVersion
from demur.service.steps import StepState

_ROWS_AT_ONCE = 25_000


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

    def add(self, policy: Policy, limit: Constraint, models: dict[str, None], parts: int) -> None:
        guarantee, words = policy.guarantee_of(limit), says(limit, by_lot=False)
        self.latest = LimitVersion.of(limit, says=words, guarantee=guarantee, parts=0)
        self.versions[self.latest] += parts
        self.confidence = max(self.confidence, policy.confidence)
        self.has_priors |= policy.priors is not None
        self.is_on_workload |= any(each.rate == "workload" for each in limit.terms or (limit,))
        if guarantee in TESTED:
            self.tested |= models


class PeriodTotals:
    """`counts` has the members of `Counts` and the kinds of answer. So has each of `revisions`."""

    def __init__(self, period: Period) -> None:
        self.period = period
        self.counts = Counter[str]()
        self.revisions = defaultdict[int, Counter[str]](Counter)
        self.limits = defaultdict[str, NamedLimit](NamedLimit)

    def add(self, limits: RevisionLimits, rows: DecisionRows, is_held: Bools) -> None:
        """Enter some decisions, which may be of several revisions that have the same limits."""
        parts, cells = limits.parts(rows), limits.cells(rows)
        numbers, starts = np.unique(rows.revision, return_index=True)
        models, is_covered = dict.fromkeys(rows.model[starts]), np.zeros(len(rows), bool)
        for name, limit in limits.limits.items():
            named, inside = self.limits[name], np.flatnonzero(limit.covers(cells))
            is_covered[inside] = True
            named.in_force += len(rows)
            if len(inside):
                named.record.add(limit, parts if len(inside) == len(rows) else parts[inside])
            if len(inside) or self._lists_without_parts(limit.constraint):
                named.add(limits.policy, limit.constraint, models, len(inside))
        has_outcome = parts.truths != UNKNOWN
        flags = {
            "decisions": np.ones(len(rows), bool),
            "audits": rows.audit,
            "audits_answered": rows.audit & has_outcome,
            "audits_missing": rows.audit & ~has_outcome,
            "other_outcomes": ~rows.audit & has_outcome,
            "never_drawn": rows.audit_probability == 0,
            "uncovered": ~is_covered,
            "held_labels": is_held & (rows.kind == LABEL),
            **{name: rows.kind == kind for kind, name in enumerate(KINDS)},
        }
        for name, flag in flags.items():
            counts = np.add.reduceat(flag, starts, dtype=np.int64).tolist()
            self.counts[name] += sum(counts)
            for number, count in zip(numbers.tolist(), counts, strict=True):
                self.revisions[number][name] += count

    def _lists_without_parts(self, limit: Constraint) -> bool:
        """Not a segment that is unknown, nor the other segments when one context is asked for."""
        if not isinstance(limit, SegmentLimit) or not limit.values:
            return True
        return not (limit.unknown or self.period.wanted.context)


def count_period(connection: sa.Connection, wanted: Filter) -> PeriodTotals:
    """No lock is taken. If a prune overtakes the reading, it starts again on what is left."""
    while (totals := _count(connection, select_period(connection, wanted))) is None:
        pass
    return totals


def _count(connection: sa.Connection, period: Period) -> PeriodTotals | None:
    totals, history = PeriodTotals(period), LimitsHistory(most=1)
    for ids in period.chunks(connection, _ROWS_AT_ONCE):
        rows = read_decisions(connection, ids, "truth", "context", as_of=period.last_outcome)
        rows = rows[~rows.retest]
        is_held, stop = _held_by_the_line(connection, rows), 0
        if read_head(connection).last_pruned >= period.ids.start:
            return None
        for limits, alike in groupby(history.split(connection, rows), itemgetter(0)):
            start, stop = stop, stop + sum(len(some) for _, some in alike)
            totals.add(limits, rows[start:stop], is_held[start:stop])
    return totals


def _held_by_the_line(connection: sa.Connection, rows: DecisionRows) -> Bools:
    """(n,) held for a reason, such as a stuck gauge, or by an alarm, which audits every part."""
    steps = rows.step[rows.audit_probability == 1]
    states = read_steps(connection, int(steps[0]), int(steps[-1])) if len(steps) else {}
    holding = [number for number, each in states.items() if StepState.from_dict(each).holds_all]
    return np.asarray(rows.reason.astype(bool) | np.isin(rows.step, holding))
