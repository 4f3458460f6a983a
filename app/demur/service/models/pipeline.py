"""The one way by which a model goes on a line: it is checked, solved for, and stored."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from demur.errors import DamagedModel, InvalidInput, ModelMismatch
from demur.ledger.control.revisions import Revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import ids_after
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal
from demur.service.active import Active, load_model
from demur.service.extras import require_runnable
from demur.service.revisions.revising import ChangeRequest, SolveResult, revise
from demur.service.revisions.solver import Solver
from demur.tables.cells import quote_all
from demur.training.learning.line_data import word_new_classes

T = TypeVar("T")

_RECENT_DECISIONS = 200


@dataclass(frozen=True)
class Candidate:
    """A model that is to replace the active one.

    policy   in place of the active one. `note` and `learn`, if given, replace those fields
    force    it may take other features than the active model, or have other classes
    margin   if it was trained on the line: the standard errors by which it may be worse
    explain  adds to a refusal what the source knows, given the model and the line's audit share
    """

    model: Model
    policy: Policy | None = None
    note: str | None = None
    learn: bool | None = None
    force: bool = False
    margin: float | None = None
    explain: Callable[[Refusal, Model, float], Refusal] = lambda refusal, *_: refusal


class Pipeline:
    """Every method blocks, and may be called from any thread. A worker gives its `active`."""

    def __init__(self, solver: Solver, active: Active | None = None) -> None:
        self.database, self._solver, self._active = solver.database, solver, active

    def activate(self, request: ChangeRequest[T], source: Callable[[Revision], Candidate]) -> T:
        """Put the candidate that `source` gives for the active revision on the line.

        A refusal is stored and raised. A repeated request is answered without asking the source.
        """

        def solve(active: Revision) -> SolveResult:
            candidate = source(active)
            self.check(candidate, active)
            return self.solve(candidate, active)

        return revise(self.database, request, solve, keeps_policy=True)

    def check(self, candidate: Candidate, active: Revision) -> None:
        """Raise if it cannot run here, or would break the line's callers."""
        model = candidate.model
        require_runnable(model)
        if not candidate.force and (differences := self.differences(model, active)):
            raise ModelMismatch(
                f"The model {model.id} does not fit the callers of {active.model}. "
                f"{' '.join(differences)} If they are ready for that, give --force, or send "
                "`force` over HTTP.",
                differences=differences,
            )

    def solve(self, candidate: Candidate, active: Revision) -> SolveResult:
        model = candidate.model
        policy = policy_over(active, candidate.policy, candidate.note, candidate.learn)
        if candidate.margin is not None and (refusal := _if_worse(model, candidate.margin)):
            return SolveResult(model, policy, refusal)
        try:
            solved = self._solver.solve(model, policy, True if candidate.policy else None)
        except InvalidInput as error:
            if candidate.policy:
                raise
            remedy = "Change the limits first, or deploy it with --constraints."
            if policy.learn and not model.evidence.can_learn:
                remedy = 'Or pause learning first, or restore it with `"learn": false`.'
            opening = f"The active policy does not suit the model {model.id}. "
            raise InvalidInput(opening + error.message + f" {remedy}", **error.facts) from None
        if isinstance(output := solved.output, Refusal):
            return replace(solved, output=candidate.explain(output, model, active.policy["audit"]))
        if candidate.margin is not None:
            warnings = word_new_classes(model.card["learning"]["new_classes"])
            output = output.with_result(warnings=warnings + output.result.warnings)
        return replace(solved, output=output)

    def load(self, model_id: str) -> Model:
        loaded = self._active.snapshot.model if self._active else None
        return load_model(self.database, model_id, loaded)

    def differences(self, model: Model, active: Revision) -> list[str]:
        with suppress(DamagedModel):
            return find_differences(self.database, self.load(active.model), model)
        return ["The stored copy of that model is damaged, so the two cannot be compared."]


def policy_over(
    active: Revision, given: Policy | None, note: str | None = None, learn: bool | None = None
) -> Policy:
    """The given policy, or else the active one without its note, which was about the limits."""
    document = given.model_dump(mode="json") if given else active.policy | {"note": None}
    changes = {"note": note, "learn": learn}
    return parse_policy(document | {name: to for name, to in changes.items() if to is not None})


def find_differences(database: Database, old: Model, new: Model) -> list[str]:
    """What would break a request, or change the meaning of one or of its answer."""
    before, after = (
        each.names[: len(each.names) - each.from_picture] for each in (old.schema, new.schema)
    )
    found = _changes("features", before, after) + _changes("classes", old.classes, new.classes)
    if new.vision and not old.vision:
        found.append("It needs a picture of each part.")
    if set(before) == set(after) and before != after:
        found.append("It takes its features in another order.")
    kinds = {feature.name: feature.kind for feature in old.schema.features}
    if recast := [f.name for f in new.schema.features if kinds.get(f.name, f.kind) != f.kind]:
        found.append(f"It reads {quote_all(recast)} as another kind of value.")
    dropped = set(old.schema.ignored) - set(after + new.schema.ignored)
    if dropped and (sent := dropped & _recently_sent(database)):
        found.append(f"It would refuse the ignored columns {quote_all(sorted(sent))}, now in use.")
    return found


def _changes(what: str, before: tuple[str, ...], after: tuple[str, ...]) -> list[str]:
    sides = {"lacks": set(before) - set(after), "adds": set(after) - set(before)}
    return [
        f"It {verb} the {what} {quote_all(sorted(names))}."
        for verb, names in sides.items()
        if names
    ]


def _recently_sent(database: Database) -> set[str]:
    with database.read() as connection:
        head = read_head(connection)
        recent = head.gaps.last(ids_after(head, None), _RECENT_DECISIONS)
        return set().union(*read_decisions(connection, recent, "features").features)


def _if_worse(model: Model, margin: float) -> Refusal | None:
    """By the paired Brier scores of a trained model and its parent, which are in its card."""
    facts = model.card["learning"]
    if (
        not facts["compared"]
        or facts["after"] - facts["before"] <= margin * facts["standard_error"]
    ):
        return None
    detail = (
        f"The new model stays off the line, since it is worse on the newest {facts['compared']:,} "
        f"parts that neither was trained on. Its Brier score is {facts['after']:.3g}, against "
        f"{facts['before']:.3g} for the active one. Check the recent outcomes for mistakes."
    )
    return Refusal(code="worse_model", detail=detail, conflict=[])
