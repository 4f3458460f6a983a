"""The limits under which logged decisions were made, and whether an alarm held them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools, Ints
from demur.evaluation.losses import members_of, truths_of
from demur.evaluation.sums import DecidedParts
from demur.ledger.control.revisions import read_revision
from demur.ledger.control.steps import read_steps
from demur.ledger.log.reading import DecisionRows
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.segmenting import spread_policy
from demur.rules.problem.limits import compile_limits
from demur.rules.rule.rule import Rule
from demur.service.steps import StepState
from demur.tables.schema.segments import Segments


class RevisionLimits:
    """One revision's `limits` by name, and its `policy`, both with a limit for each segment."""

    def __init__(self, policy: dict[str, Any], classes: Sequence[str], segments: Segments) -> None:
        self.source, self.classes = (policy, classes, segments), classes
        self.policy = spread_policy(parse_policy(policy), segments)
        self.limits = {each.name: each for each in compile_limits(self.policy, classes, segments)}

    def parts(self, rows: DecisionRows) -> DecidedParts:
        """Rows that were read with their truth. The caller leaves out the held retests."""
        used, answer = np.unique(rows.answer, return_inverse=True)
        answers = members_of([rows.answers[code] for code in used], self.classes)
        truths, each_once = truths_of(rows.truth, self.classes), np.ones(len(rows), np.int64)
        return DecidedParts(answers, answer, truths, rows.audit_probability, rows.audit, each_once)

    def cells(self, rows: DecisionRows) -> Ints:
        """(n,) the segments of rows that were read with their context."""
        limit = next(iter(self.limits.values()), None)
        return limit.cells_of(rows.context.tolist()) if limit else np.zeros(len(rows), np.int64)


class LimitsHistory:
    """Compiles each revision's limits once. One that only brings a refit shares the last's."""

    def __init__(self, most: int | None = None) -> None:
        """It keeps those of the latest `most` revisions that it has met, or of all."""
        self._most = most
        self._known: dict[int, RevisionLimits] = {}

    def split(
        self, connection: sa.Connection, rows: DecisionRows
    ) -> Iterator[tuple[RevisionLimits, DecisionRows]]:
        """The rows of each revision in turn, with its limits."""
        starts = np.unique(rows.revision, return_index=True)[1].tolist()
        for start, stop in pairwise([*starts, len(rows)]):
            number = int(rows.revision[start])
            if number not in self._known:
                revision = read_revision(connection, number)
                segments = Rule.from_dict(revision.rule).segments
                source = revision.policy, rows.classes_of[revision.model], segments
                last = next(reversed(self._known.values()), None)
                self._known[number] = (
                    last if last and last.source == source else RevisionLimits(*source)
                )
                if self._most and len(self._known) > self._most:
                    del self._known[next(iter(self._known))]
            yield self._known[number], rows[start:stop]


def held_by_alarm(connection: sa.Connection, rows: DecisionRows) -> Bools:
    """(n,) the rows that were decided while an alarm held every part for an audit."""
    steps = rows.step[rows.audit_probability == 1]
    states = read_steps(connection, int(steps[0]), int(steps[-1])) if len(steps) else {}
    holding = [number for number, each in states.items() if StepState.from_dict(each).holds_all]
    return np.isin(rows.step, holding)
