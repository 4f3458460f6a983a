"""One line's figures over the parts that were played."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from demur.arrays import Floats, Ints
from demur.backtesting.parts import PartsToPlay
from demur.evaluation.losses import Losses, losses, truths_of
from demur.rules.policy.constraint import Guarantee
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import spread_policy
from demur.rules.policy.wording import percent, says
from demur.rules.problem.limits import compile_limits
from demur.rules.running.account import State

_ROUNDING = 1e-9

Verdict = Literal["kept", "within its allowance", "over", "no such parts"]


class Played(NamedTuple):
    """One decision. `classes` are none for a reject."""

    classes: tuple[str, ...]
    audit: bool
    hold: bool
    revision: int = 1
    state: State = "normal"


@dataclass(frozen=True)
class LineEvent:
    """Something that the line did by itself after the table's `row`."""

    row: int
    kind: Literal["refit", "alarm"]
    result: str
    detail: str


@dataclass
class Record:
    """What a line did with each part, under the `policy` that it started on.

    revisions   the policy and the model's classes of each. A limit may have gained a class
    allowances  by the name of each running limit, with the most parts ever in flight
    """

    policy: Policy
    decisions: list[Played] = field(default_factory=list)
    revisions: dict[int, tuple[Policy, tuple[str, ...]]] = field(default_factory=dict)
    events: list[LineEvent] = field(default_factory=list)
    allowances: dict[str, float] = field(default_factory=dict)


class TrueRate:
    """One limit's rate over any span of parts, from their losses under each revision in turn."""

    def __init__(self, revisions: Sequence[Sequence[Losses]]) -> None:
        pieces = [np.array([(each.values, each.counts) for each in means]) for means in revisions]
        sums = np.pad(np.concatenate(pieces, axis=2).cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        self._faults, self._counted = sums[:, 0], sums[:, 1]  # (means, n + 1) so far.

    def between(self, starts: Ints, stops: Ints) -> Floats:
        """The rate in each span of parts, or NaN where no part counts."""
        faults, counted = (
            each[:, stops] - each[:, starts] for each in (self._faults, self._counted)
        )
        return np.asarray((faults / np.where(counted > 0, counted, np.nan)).sum(axis=0))

    def overall(self) -> float | None:
        [rate] = self.between(np.array([0]), np.array([-1]))
        return None if np.isnan(rate) else float(rate)

    def worst_excess(self, limit: float) -> float:
        """The most by which the faults so far were ever over it. A running limit has one mean."""
        return float((self._faults[0] - limit * self._counted[0]).max())


@dataclass(frozen=True)
class LimitResult:
    """How one limit fared. Only a running limit has the last two, which are in faults.

    rate       the true one, or None if no part counted
    excess     the most by which the faults so far were ever over what the limit allowed
    allowance  the most that its promise lets that be, with the parts in flight
    """

    name: str
    says: str
    max: float
    guarantee: Guarantee
    rate: float | None
    is_share: bool = field(repr=False)
    over_time: TrueRate = field(repr=False, compare=False)
    excess: float | None = None
    allowance: float | None = None

    @property
    def verdict(self) -> Verdict:
        if self.rate is None:
            return "no such parts"
        if self.excess is not None and self.allowance is not None:
            if self.excess > self.allowance:
                return "over"
            return "kept" if self.rate <= self.max + _ROUNDING else "within its allowance"
        return "kept" if self.rate <= self.max + _ROUNDING else "over"

    def show(self, value: float | None) -> str:
        if value is None:
            return "none"
        return percent(float(f"{value:.3g}")) if self.is_share else f"{value:.4g}"


@dataclass(frozen=True, eq=False)
class Run:
    """`parts` has a row for each part, on the table's row numbers."""

    title: str
    policy: Policy = field(repr=False)
    limits: list[LimitResult]
    parts: pd.DataFrame = field(repr=False)
    refits: list[LineEvent] = field(repr=False)
    alarms: list[LineEvent] = field(repr=False)

    @classmethod
    def of(cls, title: str, parts: PartsToPlay, record: Record) -> Self:
        answers = record.decisions
        sizes = [len(each.classes) for each in answers]
        pairs = zip(answers, parts.truths, strict=True)
        columns = {
            "class": parts.truths,
            "decision": [("reject", "label", "subset")[min(size, 2)] for size in sizes],
            "classes": [sorted(each.classes) for each in answers],
            "wrong": [bool(each.classes) and truth not in each.classes for each, truth in pairs],
            **{
                name: [getattr(each, name) for each in answers]
                for name in ("audit", "hold", "revision", "state")
            },
        }
        return cls(
            title,
            record.policy,
            _measure(parts, record),
            pd.DataFrame(columns, pd.Index(parts.rows, name="row")),
            [each for each in record.events if each.kind == "refit"],
            [each for each in record.events if each.kind == "alarm"],
        )

    @property
    def review(self) -> float:
        """The share of parts that got a subset or a reject."""
        return float((self.parts["decision"] != "label").mean())

    @property
    def held(self) -> float:
        """The share that people saw, audits included."""
        return float(self.parts["hold"].mean())

    @property
    def new_models(self) -> int:
        return sum(each.result == "applied" for each in self.refits)

    @property
    def escapes(self) -> int:
        """The parts that got a wrong label, and that nobody saw."""
        return int((self.parts["wrong"] & ~self.parts["hold"]).sum())


def _measure(parts: PartsToPlay, record: Record) -> list[LimitResult]:
    """A limit for each of the first model's segments, on every part's answer and true class."""
    by_revision, stop = [], 0
    for number, played in groupby(record.decisions, lambda each: each.revision):
        policy, classes = record.revisions[number]
        answers = np.array([[name in each.classes for name in classes] for each in played])
        rows = slice(stop, stop := stop + len(answers))
        limits, cells = compile_limits(policy, classes, parts.segments), None
        if limits and limits[0].cells and parts.segment is not None:
            cells = limits[0].cells.of_codes(parts.segment[rows])
        truths = truths_of(parts.truths[rows], classes)
        by_revision.append([losses(limit, answers, truths, cells) for limit in limits])
    constraints, results = spread_policy(record.policy, parts.segments).constraints, []
    for constraint, *pieces in zip(constraints, *by_revision, strict=True):
        rate, allowance = TrueRate(pieces), record.allowances.get(str(constraint.name))
        results.append(
            LimitResult(
                str(constraint.name),
                says(constraint, by_lot=False),
                constraint.max,
                record.policy.guarantee_of(constraint),
                rate.overall(),
                is_share=constraint.is_share,
                over_time=rate,
                excess=None if allowance is None else rate.worst_excess(constraint.max),
                allowance=allowance,
            )
        )
    return results
