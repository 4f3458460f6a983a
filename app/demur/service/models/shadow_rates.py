"""The shadow's rates beside the active rule's: the figures of GET /shadow."""

from collections.abc import Mapping
from itertools import compress
from typing import Literal, Self

import numpy as np
from pydantic import Field

from demur.evaluation.estimates import Estimate, Paired, compare_rates
from demur.evaluation.losses import members_of
from demur.ledger.log.reading import DecisionRows
from demur.model.model import Model
from demur.rules.results.results import Solution
from demur.service.models.comparison import Charges
from demur.service.models.shadow_answers import Answer, AnswerPair
from demur.shapes import Resource

MOST_LISTED = 1000


class PairedRate(Resource):
    """A rate that no row bears on is null. Intervals are 95%, for a single look at these rows."""

    active: Estimate | None
    shadow: Estimate | None
    difference: Estimate | None = Field(description="The shadow's less the active one's, paired.")
    lower: Literal["active", "shadow"] | None = Field(
        description="Whose rate is the lower; null while the difference's interval holds 0."
    )

    @classmethod
    def of_pair(cls, paired: Paired, about: object = None, **more: object) -> Self:
        low, high = paired.difference.interval if paired.difference else (0, 0)
        lower = "shadow" if high < 0 else "active" if low > 0 else None
        rates = {"active": paired.first, "shadow": paired.second, "difference": paired.difference}
        return cls.of(about, lower=lower, **rates, **more)


class PairedLimit(PairedRate):
    name: str
    says: str
    constraint: int | None = Field(default=None, description="Under `per` or `where`: its place.")
    max: float
    contradicted: bool = Field(description="The shadow's whole interval is over the limit.")


class BriefAnswer(Resource):
    decision: Literal["label", "subset", "reject"]
    classes: list[str]


class Disagreement(Resource):
    id: int
    ref: str | None
    audit: bool
    truth: str | None = Field(alias="class", description="Its outcome, if it has one.")
    active: BriefAnswer
    shadow: BriefAnswer


class ShadowRates(Resource, json_schema_serialization_defaults_required=True):
    """The defaults are for a shadow that has no rule."""

    decisions: int = Field(
        default=0, description="The latest, on which all that needs no outcome is measured."
    )
    audits: int = Field(
        default=0, description="The latest that have an outcome, for the other rates."
    )
    limits: list[PairedLimit] = Field(default=[])
    error: PairedRate | None = Field(
        default=None, description="The share of all parts that get a wrong answer."
    )
    held: PairedRate | None = Field(
        default=None, description="The share that get no label. Audits add to it."
    )
    disagreeing: int = Field(
        default=0, description="The `decisions` that the two answer differently."
    )
    only_active_wrong: int = Field(
        default=0, description="The `audits` that only the active rule gets wrong."
    )
    only_shadow_wrong: int = 0
    disagreements: list[Disagreement] = Field(
        default=[], description="Newest first, up to `limit`."
    )


def compare_answers(
    models: tuple[Model, Model],
    solved: Solution,
    pairs: Mapping[int, AnswerPair],
    latest: DecisionRows,
    audits: DecisionRows,
    floor: float,
) -> ShadowRates:
    """`models` are the active one and the shadow, and `pairs` their answers to all these rows.

    latest  the end of the log, for what needs no outcome
    audits  the latest that have an outcome
    floor   the lowest chance of an audit that any part of their time had
    """
    on_latest, on_audits = (_charge(models, solved, pairs, rows) for rows in (latest, audits))
    weighing = audits.audit_probability, floor
    limits = []
    for index, stated in enumerate(solved.result.constraints):
        if on_audits[1].limits[index].needs_outcomes:
            paired = compare_rates(
                on_audits[0].by_limit[index], on_audits[1].by_limit[index], *weighing
            )
        else:
            paired = compare_rates(on_latest[0].by_limit[index], on_latest[1].by_limit[index])
        is_over = paired.second is not None and paired.second.interval[0] > stated.max
        limits.append(PairedLimit.of_pair(paired, stated, contradicted=is_over))
    active_wrong, shadow_wrong = (side.error[0].values > 0 for side in on_audits)
    differing = _disagreements(pairs, latest)
    listed = sorted((_disagreements(pairs, audits) | differing).items(), reverse=True)
    return ShadowRates(
        decisions=len(latest),
        audits=len(audits),
        limits=limits,
        error=PairedRate.of_pair(compare_rates(on_audits[0].error, on_audits[1].error, *weighing)),
        held=PairedRate.of_pair(compare_rates(on_latest[0].held, on_latest[1].held)),
        disagreeing=len(differing),
        only_active_wrong=int((active_wrong & ~shadow_wrong).sum()),
        only_shadow_wrong=int((shadow_wrong & ~active_wrong).sum()),
        disagreements=[each for _, each in listed[:MOST_LISTED]],
    )


def _charge(
    models: tuple[Model, Model],
    solved: Solution,
    pairs: Mapping[int, AnswerPair],
    rows: DecisionRows,
) -> list[Charges]:
    """Each model has its own rates, since their classes may differ."""
    own = [pairs[number] for number in rows.id.tolist()]
    cells, charges = np.array([each.cell for each in own], np.int64), []
    sides = [each.active for each in own], [each.shadow for each in own]
    for model, answers in zip(models, sides, strict=True):
        table = members_of(answers, model.classes)
        truths, segments = rows.truth.tolist(), solved.rule.segments
        charges.append(Charges(solved.policy, model.classes, segments, table, truths, cells))
    return charges


def _disagreements(pairs: Mapping[int, AnswerPair], rows: DecisionRows) -> dict[int, Disagreement]:
    numbers = rows.id.tolist()
    differs = (pairs[number].active != pairs[number].shadow for number in numbers)
    return {
        number: Disagreement(
            id=number,
            ref=rows.ref[row],
            audit=bool(rows.audit[row]),
            truth=rows.truth[row],
            active=_brief(pairs[number].active),
            shadow=_brief(pairs[number].shadow),
        )
        for row, number in compress(enumerate(numbers), differs)
    }


def _brief(answer: Answer) -> BriefAnswer:
    kind = "subset" if len(answer) > 1 else "label" if answer else "reject"
    return BriefAnswer.model_validate({"decision": kind, "classes": answer})
