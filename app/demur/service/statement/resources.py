"""A statement for a period, as GET /statement gives it. The page shows nothing else."""

from pydantic import Field

from demur.evaluation.verdicts import Verdict
from demur.ledger.control.alarms import Alarm
from demur.ledger.control.revisions import Cause
from demur.rules.policy.constraint import Guarantee
from demur.shapes import Resource, Stamp


class Bounded(Resource):
    """Each bound holds with the limit's `confidence`."""

    estimate: float | None = Field(description="Null if it takes audits, and none was answered.")
    bound: float | None = Field(description="From above. Whatever is not known is at its worst.")
    lower: float | None = Field(description="From below. Whatever is not known is at its best.")


class Faults(Bounded):
    found: float | None = Field(description="Those on record, from audits and from other outcomes.")


class LimitVersion(Resource):
    says: str
    max: float
    guarantee: Guarantee
    is_share: bool = Field(description="Its rate is a share, to be shown as a percentage.")
    parts: int = Field(description="The period's decisions under it.")


class LimitStatement(LimitVersion):
    """One name, in its latest form. A sum of rates on different classes has only a `rate`."""

    name: str
    verdict: Verdict
    reservations: list[str] = Field(description="What the verdict leaves out. Show them with it.")
    reason: str = Field(description="The reservations and the verdict's grounds, in plain words.")
    uncovered: int = Field(description="The period's decisions while it was not in force.")
    loosened: int = Field(description="Its parts under a `max` above the period's lowest.")
    confidence: float = Field(description="The highest that its policies stated.")
    faults: Faults
    counted: Bounded = Field(description="The parts in the rate's denominator.")
    allowed: Bounded = Field(description="The faults allowed: each counted part adds its `max`.")
    rate: Bounded
    versions: list[LimitVersion] = Field(description="Each form that it had in the period.")
    caveats: list[str] = Field(description="Doubts about its certificate, from the model's fit.")
    notes: list[str]


class PeriodCounts(Resource):
    decisions: int
    audits: int = Field(description="The decisions that were drawn for audit.")
    audits_answered: int
    audits_missing: int
    other_outcomes: int = Field(description="The decisions not drawn that have an outcome.")
    never_drawn: int = Field(description="The decisions that had no chance of an audit.")
    uncovered: int = Field(description="The decisions that no limit covered.")
    held_labels: int = Field(description="The labels that were held for a cause beside the rule.")


class RevisionStatement(PeriodCounts):
    """A revision that was active in the period. Its counts are for the period alone."""

    revision: int
    at: Stamp
    author: str | None
    cause: Cause
    model: str
    note: str | None
    audit: float = Field(description="The policy's audit share.")
    limits: dict[str, float] = Field(description="Each limit's `max`, by name.")


class DecisionStamp(Resource):
    id: int
    at: Stamp


class Statement(PeriodCounts):
    ledger: str
    issued_at: Stamp
    since: Stamp | None
    until: Stamp | None
    context: dict[str, str] | None = Field(description="What its parts have in common, if asked.")
    first: DecisionStamp | None
    last: DecisionStamp | None
    last_outcome: int = Field(description="The id of the last outcome that was taken into account.")
    pruned: bool = Field(description="Decisions from the start of the period may be gone.")
    answers: dict[str, int] = Field(description="The labels, subsets and rejects.")
    limits: list[LimitStatement]
    revisions: list[RevisionStatement]
    alarms: list[Alarm] = Field(description="Those that were open at some time in the period.")
    notices: list[str] = Field(description="What a reader must know of the period's evidence.")
