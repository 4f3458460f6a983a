"""One line's figures over the parts that were played."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pandas as pd

from demur.arrays import Bools
from demur.backtesting.parts import Parts
from demur.backtesting.rates import TrueRate, true_rate
from demur.backtesting.record import Event, Record
from demur.rules.policy.constraint import Constraint, Guarantee
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import spread_policy
from demur.rules.policy.wording import percent, says
from demur.rules.problem.scopes import find_scopes

_ROUNDING = 1e-9

Verdict = Literal["kept", "within its allowance", "over", "no such parts"]


@dataclass(frozen=True)
class Limit:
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
    limits: list[Limit]
    parts: pd.DataFrame = field(repr=False)
    refits: list[Event] = field(repr=False)
    alarms: list[Event] = field(repr=False)

    @classmethod
    def of(cls, title: str, policy: Policy, parts: Parts, record: Record) -> Self:
        answers = record.answers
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
            policy,
            [_measure(policy, *each, parts, record) for each in _spread(policy, parts)],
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
    def escapes(self) -> int:
        """The parts that got a wrong label, and that nobody saw."""
        return int((self.parts["wrong"] & ~self.parts["hold"]).sum())


def _spread(policy: Policy, parts: Parts) -> Iterator[tuple[Constraint, Bools]]:
    """A limit for each segment, with the parts (n,) that it is on."""
    spread = spread_policy(policy, parts.segments)
    cells, scopes = find_scopes(spread, parts.segments)
    for constraint, scope in zip(spread.constraints, scopes, strict=True):
        if scope is None or cells is None or parts.segment is None:
            yield constraint, np.ones(len(parts), bool)
        else:
            yield constraint, scope[cells.of_codes(parts.segment)]


def _measure(
    policy: Policy, constraint: Constraint, inside: Bools, parts: Parts, record: Record
) -> Limit:
    name = str(constraint.name)
    rate = true_rate(policy, constraint, record.answers, parts.truths, inside)
    allowance = record.allowances.get(name)
    return Limit(
        name,
        says(constraint, by_lot=False),
        constraint.max,
        policy.guarantee_of(constraint),
        rate.overall(),
        is_share=constraint.is_share,
        over_time=rate,
        excess=None if allowance is None else rate.worst_excess(constraint.max),
        allowance=allowance,
    )
