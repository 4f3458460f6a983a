"""What a report is about: a model, one rule, and the labelled rows that show them at work."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats
from demur.model.evidence import Evidence, HeldOut
from demur.model.model import Model
from demur.rules.policy.constraint import Guarantee
from demur.rules.policy.policy import Policy
from demur.rules.problem.guarantees import evidence_for
from demur.rules.results.results import Result
from demur.rules.rule.answers import Answers, decide
from demur.rules.rule.menu import REJECT
from demur.rules.rule.rule import Rule


@dataclass(frozen=True)
class Sample:
    """Labelled rows, and what the page calls them. A bundle keeps no features, so no `x` (n, d).

    `decisions` is the length of the export whose audits these rows are, if they came from one.
    Some of those may be of a class that the model lacks. Only `with_new` holds them, as NEW_CLASS.
    """

    name: str
    rows: HeldOut
    x: Floats | None = None
    warnings: tuple[str, ...] = ()
    decisions: int | None = None
    with_new: HeldOut | None = None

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
    table: Sample | None = None

    @cached_property
    def evidence(self) -> Evidence:
        """The model's rows, as this policy's limits were tested on them."""
        return evidence_for(self.policy, self.model.evidence)

    @property
    def guarantee(self) -> Guarantee:
        """The firmest that those rows can give. A learned model's takes a recalibration."""
        return "certified" if self.evidence.is_learned else self.evidence.guarantees[0]

    @cached_property
    def shown(self) -> Sample:
        """The rows that describe a rule which is settled already."""
        return self.table or Sample(f"{self.evidence.tested_rows} rows", self.evidence.certify)

    @cached_property
    def explored(self) -> Sample:
        """The rows behind a comparison. A reader will choose by it, so never the certify rows."""
        return self.table or Sample(f"{self.evidence.tuned_rows} rows", self.evidence.tune)

    @cached_property
    def answers(self) -> Answers:
        return decide(self.rule, self.shown.rows.scores)

    @cached_property
    def wrong(self) -> Bools:
        """(n,) the shown rows whose label or subset lacks the true class."""
        held = self.answers.members[np.arange(self.shown.size), self.shown.rows.labels]
        return np.asarray(~held & (self.answers.kind != REJECT))
