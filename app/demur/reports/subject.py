"""What a report is about: a model, one rule, and the labelled rows that show them at work."""

from dataclasses import dataclass
from functools import cached_property

from demur.arrays import Bools, Floats
from demur.evaluation.losses import wrong_answers
from demur.model.evidence import Evidence, HeldOut
from demur.model.model import Model
from demur.rules.policy.constraint import Guarantee
from demur.rules.policy.policy import Policy
from demur.rules.problem.guarantees import evidence_for
from demur.rules.results.results import Result
from demur.rules.rule.answers import Answers, decide
from demur.rules.rule.rule import Rule


@dataclass(frozen=True)
class WeightedRows:
    """Rows that were drawn with these `chances` (n,), from parts whose least chance was `floor`."""

    rows: HeldOut
    chances: Floats
    floor: float


@dataclass(frozen=True)
class ShownRows:
    """Labelled rows, and what the page calls them. A bundle keeps no features, so no `x` (n, d).

    From an export of so many `decisions`, the `rows` are an even sample of its audits, of the
    model's own classes. `audits` has all that were answered, with any other class as NEW_CLASS.
    """

    name: str
    rows: HeldOut
    x: Floats | None = None
    warnings: tuple[str, ...] = ()
    decisions: int | None = None
    audits: WeightedRows | None = None

    @property
    def size(self) -> int:
        return len(self.rows.labels)


@dataclass(frozen=True)
class Subject:
    """`origin` says where the policy came from. `table` holds the user's own rows, if any."""

    model: Model
    policy: Policy
    rule: Rule
    result: Result
    origin: str
    table: ShownRows | None = None

    @cached_property
    def evidence(self) -> Evidence:
        """The model's rows, as this policy's limits were tested on them."""
        return evidence_for(self.policy, self.model.evidence)

    @property
    def guarantee(self) -> Guarantee:
        """The firmest that those rows can give. A learned model's takes a recalibration."""
        return "certified" if self.evidence.is_learned else self.evidence.guarantees[0]

    @cached_property
    def shown(self) -> ShownRows:
        """The rows that describe a rule which is settled already."""
        return self.table or ShownRows(f"{self.evidence.tested_rows} rows", self.evidence.certify)

    @cached_property
    def explored(self) -> ShownRows:
        """The rows behind a comparison. A reader will choose by it, so never the certify rows."""
        return self.table or ShownRows(f"{self.evidence.tuned_rows} rows", self.evidence.tune)

    @cached_property
    def answers(self) -> Answers:
        return decide(self.rule, self.shown.rows.scores)

    @cached_property
    def wrong(self) -> Bools:
        return wrong_answers(self.answers.members, self.shown.rows.labels)
