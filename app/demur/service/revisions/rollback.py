"""Puts a model that the line has served back on it, from the database's copy."""

from dataclasses import dataclass
from functools import cache

from demur.errors import InvalidInput, ModelMismatch, NotFound
from demur.ledger.control.revisions import Revision, has_served
from demur.ledger.engine.database import Database
from demur.model.model import Model
from demur.service.active import Active, load_model
from demur.service.extras import require_runnable
from demur.service.revisions.deployment import find_differences
from demur.service.revisions.policies import Policies
from demur.service.revisions.revising import (
    Preconditions,
    RevisionRequest,
    SolveResult,
    policy_for_new_model,
    revise,
)


@dataclass(frozen=True)
class Options:
    """`learn`, if given, replaces the policy's. `force` allows other features or classes."""

    note: str | None = None
    learn: bool | None = None
    force: bool = False


class Rollbacks:
    """Its method blocks for a solve, and may be called from any thread."""

    def __init__(self, database: Database, active: Active, policies: Policies) -> None:
        self._database, self._active, self._policies = database, active, policies

    def restore(self, model_id: str, options: Options, preconditions: Preconditions) -> Revision:
        """Make an earlier model the active one, under the active policy."""

        @cache  # Not at once: a repeated request is answered even if the model is pruned by now.
        def wanted() -> Model:
            with self._database.read() as connection:
                if not has_served(connection, model_id):
                    raise NotFound(
                        f"This line has never served a model {model_id}. "
                        "GET /constraints/history names those that it has."
                    )
            require_runnable(model := self._load(model_id))
            return model

        def solve(active: Revision) -> SolveResult:
            model, present = wanted(), self._load(active.model)
            if not options.force and (found := find_differences(self._database, present, model)):
                raise ModelMismatch(
                    f"The model {model.id} does not fit the callers of {present.id}. "
                    f"{' '.join(found)} Send `force` if the callers are ready for that.",
                    differences=found,
                )
            policy = policy_for_new_model(None, active, options.note)
            if options.learn is not None:
                policy = policy.model_copy(update={"learn": options.learn})
            try:
                return self._policies.solve_in_place_of(active, model, policy)
            except InvalidInput as error:
                cannot_learn = policy.learn and not model.evidence.can_learn
                remedy = 'Or send `"learn": false`.' if cannot_learn else "Change the limits first."
                raise InvalidInput(
                    f"The active policy does not suit the model {model.id}. "
                    + error.message
                    + f" {remedy}"
                ) from None

        request = RevisionRequest("deploy", preconditions)
        return revise(self._database, request, solve, keeps_policy=True)

    def _load(self, model_id: str) -> Model:
        return load_model(self._database, model_id, self._active.refresh().model)
