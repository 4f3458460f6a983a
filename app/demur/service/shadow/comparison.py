"""Sets the shadow's answers beside the active rule's: the figures of GET /shadow."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demur.arrays import Bools, Floats
from demur.monitoring.paired import Losses, Paired, compare, losses_of
from demur.monitoring.watch import needs_no_outcome
from demur.rules.policy.segmenting import origin_of, spread_policy
from demur.rules.problem.problem import compile_rates
from demur.rules.problem.scopes import find_scopes
from demur.rules.problem.stand_ins import NEW_CLASS
from demur.rules.results.results import Solution
from demur.service.shadow.replays import Answer, Answered, Contender

MOST_LISTED = 1000

Json = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    """Decisions that both models have answered, by rising id.

    latest  the end of the log, for what needs no outcome
    audits  the latest audits that have one
    truths  the true class of each of those, and of any others that were inspected
    scales  (audits,) the lowest chance that a part had of an audit, over each audit's own
    """

    latest: Mapping[int, Answered]
    audits: Mapping[int, Answered]
    truths: Mapping[int, str]
    scales: Floats


def compare_models(active: Contender, shadow: Contender, solved: Solution, sample: Sample) -> Json:
    latest, audits = list(sample.latest.values()), list(sample.audits.values())
    truths = [sample.truths[number] for number in sample.audits]
    sides = (
        _Side(active, solved, [each.active for each in latest], [each.active for each in audits]),
        _Side(shadow, solved, [each.shadow for each in latest], [each.shadow for each in audits]),
    )
    spread = spread_policy(solved.policy, shadow.rule.segments)
    _, scopes = find_scopes(spread, shadow.rule.segments)
    wrong = [np.array(list(map(_is_wrong, side.audits, truths)), bool) for side in sides]
    held = [np.array([each.decision != "label" for each in side.latest], bool) for side in sides]
    limits = []
    for index, stated in enumerate(solved.result.constraints):
        known, scope = (
            None if needs_no_outcome(spread.constraints[index]) else truths,
            scopes[index],
        )
        rows = latest if known is None else audits
        inside = [row for row, each in enumerate(rows) if scope is None or scope[each.cell]]
        first, second = (side.losses(origin_of(spread, index), known, inside) for side in sides)
        paired = compare(first, second, None if known is None else sample.scales[inside])
        is_over = paired.second is not None and paired.second.interval[0] > stated.max
        about = {
            "name": stated.name,
            "says": stated.says,
            "max": stated.max,
            "constraint": stated.constraint,
        }
        limits.append(about | _document(paired) | {"contradicted": is_over})
    differing = {n: each for n, each in {**sample.audits, **sample.latest}.items() if each.differs}
    return {
        "decisions": len(latest),
        "audits": len(audits),
        "limits": limits,
        "error": _compare_shares(wrong, sample.scales),
        "held": _compare_shares(held),
        "disagreeing": sum(each.differs for each in latest),
        "only_active_wrong": int((wrong[0] & ~wrong[1]).sum()),
        "only_shadow_wrong": int((wrong[1] & ~wrong[0]).sum()),
        "disagreements": [
            _disagreement(number, differing[number], sample.truths.get(number))
            for number in sorted(differing, reverse=True)[:MOST_LISTED]
        ],
    }


def no_comparison() -> Json:
    """The same members, for a shadow that has no rule."""
    counts = "decisions", "audits", "disagreeing", "only_active_wrong", "only_shadow_wrong"
    return dict.fromkeys(counts, 0) | {
        "limits": [],
        "error": None,
        "held": None,
        "disagreements": [],
    }


class _Side:
    """One model's answers. Each has its own rates, since their classes may differ."""

    def __init__(
        self, who: Contender, solved: Solution, latest: list[Answer], audits: list[Answer]
    ) -> None:
        self.latest, self.audits = latest, audits
        self._index = {name: index for index, name in enumerate(who.model.classes)}
        whole = [
            each.model_copy(update={"per": None, "where": None})
            for each in solved.policy.constraints
        ]
        policy = solved.policy.model_copy(update={"constraints": whole})
        self._who, (self._menu, self._rates) = who, compile_rates(policy, who.model.classes)

    def losses(self, index: int, truths: Sequence[str] | None, rows: list[int]) -> list[Losses]:
        """On these rows of the audits with those `truths`, or else of the latest decisions."""
        answers = self.latest if truths is None else self.audits
        labels = [self._index.get(truths[row], NEW_CLASS) if truths else 0 for row in rows]
        choice = self._who.choice([answers[row] for row in rows])
        return losses_of(self._rates[index], self._menu, choice, np.array(labels, np.int64))


def _is_wrong(answer: Answer, truth: str) -> bool:
    return answer.decision != "reject" and truth not in answer.classes


def _compare_shares(flags: Sequence[Bools], scales: Floats | None = None) -> Json:
    first, second = ([Losses.of_share(each)] for each in flags)
    return _document(compare(first, second, scales))


def _document(paired: Paired) -> Json:
    active, shadow, difference = asdict(paired).values()
    low, high = paired.difference.interval if paired.difference else (0, 0)
    lower = "shadow" if high < 0 else "active" if low > 0 else None
    return {"active": active, "shadow": shadow, "difference": difference, "lower": lower}


def _disagreement(number: int, row: Answered, truth: str | None) -> Json:
    active, shadow = (
        {"decision": each.decision, "classes": each.classes} for each in (row.active, row.shadow)
    )
    about = {"id": number, "ref": row.ref, "audit": row.audit, "class": truth}
    return about | {"active": active, "shadow": shadow}
