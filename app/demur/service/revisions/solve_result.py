"""What the solver made of a policy on a model, and how that is stored."""

from dataclasses import dataclass, field
from typing import Self

import sqlalchemy as sa

from demur.errors import PolicyRefused
from demur.ledger.bundles import add_bundle
from demur.ledger.head import Head
from demur.ledger.revisions import Cause, Change, Revision, add_refusal, add_revision
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal, Solution
from demur.rules.solver import Solver


@dataclass(frozen=True)
class SolveResult:
    """`bundle` is the packed model, where the database may not have it yet."""

    model: str
    policy: Policy
    solved: Solution | Refusal
    bundle: bytes | None = field(default=None, repr=False)

    @classmethod
    def reach(
        cls,
        model: Model,
        policy: Policy,
        seconds: float,
        *,
        certify: bool = True,
        bundle: bytes | None = None,
    ) -> Self:
        """Solve here and now, as a command does. A worker solves beside its predictions."""
        solved = Solver(model.evidence).solve(policy, certify=certify, time_limit=seconds)
        return cls(model.id, policy, solved, bundle)

    def solution(self) -> Solution:
        """The solution; a refusal is raised."""
        if isinstance(self.solved, Refusal):
            raise PolicyRefused(**self.solved.model_dump(mode="json"))
        return self.solved

    def record(
        self, connection: sa.Connection, locked: Head, cause: Cause, author: str | None
    ) -> Revision | Refusal:
        """Store a solution as the active revision, or keep a refusal."""
        solved = self.solved
        if isinstance(solved, Refusal):
            change = Change(author, cause, self.model, self.policy.model_dump(mode="json"))
            add_refusal(connection, locked, change, solved.model_dump(mode="json"))
            return solved
        if solved.rule is None:
            raise ValueError("A forecast has no rule, and cannot become a revision.")
        if self.bundle:
            add_bundle(connection, self.model, self.bundle)
        change = Change(author, cause, self.model, solved.policy.model_dump(mode="json"))
        result = solved.result.model_dump(mode="json")
        return add_revision(connection, locked, change, solved.rule.to_dict(), result)
