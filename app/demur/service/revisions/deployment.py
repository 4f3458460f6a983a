"""Switches a line to another model, through a revision. Running workers follow by themselves."""

from dataclasses import dataclass
from functools import cache

import orjson

from demur.errors import DamagedModel, InvalidInput, ModelMismatch
from demur.ledger.control.bundles import mend_bundle
from demur.ledger.control.revisions import Revision, read_active, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log.search import EVERYTHING, find, ids_after
from demur.model.bundle.storage import pack_bundle
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Result, Solution, raise_if_refused
from demur.rules.solver import solve_policy
from demur.service.active import load_model
from demur.service.carrying import carried_to, check_columns
from demur.service.extras import require_runnable
from demur.service.monitor.contradictions import Contradictions
from demur.service.revisions.revising import (
    Preconditions,
    RevisionRequest,
    SolveResult,
    in_place_of_active,
    policy_for_new_model,
    revise,
)
from demur.tables.cells import quote_all

_RECENT_DECISIONS = 200


@dataclass(frozen=True)
class Deployment:
    """`revision` is None after a dry run. `differences` are those that `force` let through."""

    replaced: Revision
    result: Result
    differences: list[str]
    revision: Revision | None = None


def deploy_model(
    database: Database,
    model: Model,
    policy: Policy | None = None,
    *,
    note: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    solve_seconds: float = 10.0,
) -> Deployment:
    """Make `model` active, under `policy` or else the active one. A refusal changes no rule."""
    require_runnable(model)
    bundle = pack_bundle(model)
    if not dry_run:
        mend_bundle(database, model.id, bundle)

    @cache
    def differences_from(old: str) -> list[str]:
        try:
            return find_differences(database, load_model(database, old, model), model)
        except DamagedModel:
            return ["The stored copy of that model is damaged, so the two cannot be compared."]

    def solve(active: Revision) -> SolveResult:
        if (differences := differences_from(active.model)) and not force:
            raise ModelMismatch(
                f"The model {model.id} does not fit the callers of {active.model}. "
                f"{' '.join(differences)} Give --force if the callers are ready for that."
            )
        wanted = carried_to(database, model, policy_for_new_model(policy, active, note))
        try:
            check_columns(model, wanted)
            output = solve_policy(model.evidence, wanted, solve_seconds)
        except InvalidInput as error:
            if policy:
                raise
            raise InvalidInput(
                f"The active policy does not suit the model {model.id}. "
                + error.message
                + " Give another with --constraints.",
                **error.facts,
            ) from None
        if isinstance(output, Solution):
            output = Contradictions(database).mark(model, output, output.rule)
            output = in_place_of_active(database, output)
        return SolveResult(model.id, wanted, output, bundle)

    if dry_run:
        with database.read() as connection:
            active = read_active(connection)
        result = raise_if_refused(solve(active).output).result
        return Deployment(active, result, differences_from(active.model))
    request = RevisionRequest("deploy", Preconditions())
    revision = revise(database, request, solve, keeps_policy=policy is None)
    with database.read() as connection:
        replaced = read_revision(connection, revision.revision - 1)
    result = Result.model_validate(revision.result)
    return Deployment(replaced, result, differences_from(replaced.model), revision)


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
        ids = ids_after(read_head(connection), None)
        rows = find(connection, ids, _RECENT_DECISIONS, EVERYTHING, falling=True, features=True)
    return {name for row in rows for name in orjson.loads(row.features)}
