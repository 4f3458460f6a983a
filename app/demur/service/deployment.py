"""Switches a line to another model, through a revision. Running workers follow by themselves."""

from dataclasses import dataclass

import orjson

from demur.errors import InvalidInput, ModelMismatch
from demur.ledger.bundles import add_bundle
from demur.ledger.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.revisions import Revision, read_revision
from demur.ledger.search import EVERYTHING, find, ids_after
from demur.model.bundle import pack_bundle
from demur.model.model import Model
from demur.rules.policy import Policy
from demur.rules.results import Solution
from demur.rules.solver import Solver
from demur.service.active import load_model
from demur.service.documents import parse_policy
from demur.service.policies import Verdict
from demur.tables.cells import quote_all

_RECENT_DECISIONS = 200


@dataclass(frozen=True)
class Deployment:
    """`revision` is None after a dry run. `differences` are those that `force` let through."""

    replaced: Revision
    solution: Solution
    revision: Revision | None
    differences: list[str]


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
    solver, content = Solver(model.evidence), pack_bundle(model)
    while True:
        with database.read() as connection:
            active = read_revision(connection, read_head(connection).revision)
        differences = _differences(database, load_model(database, active.model, model), model)
        if differences and not force:
            raise ModelMismatch(
                f"The model {model.id} does not fit the callers of {active.model}. "
                f"{' '.join(differences)} Give --force if the callers are ready for that."
            )
        verdict = _solve(solver, model, active, policy, note, solve_seconds)
        if dry_run:
            return Deployment(active, verdict.solution(), None, differences)
        with database.write() as connection:
            locked = lock_head(connection)
            # Limits that were put during the solve are the ones to carry over, so it starts again.
            latest = read_revision(connection, locked.revision)
            if latest.model != active.model or (policy is None and latest.policy != active.policy):
                continue
            if isinstance(verdict.answer, Solution):
                add_bundle(connection, model.id, content)
            stored = verdict.record(connection, locked, "deploy", None)
        solution = verdict.solution()  # Raises the refusal, now that it is committed.
        assert isinstance(stored, Revision)
        return Deployment(latest, solution, stored, differences)


def _solve(
    solver: Solver,
    model: Model,
    active: Revision,
    given: Policy | None,
    note: str | None,
    seconds: float,
) -> Verdict:
    # The active note says why those limits were set, and not why this model came.
    document = given.model_dump(mode="json") if given else active.policy | {"note": None}
    policy = parse_policy(document if note is None else document | {"note": note})
    try:
        return Verdict(model.id, policy, solver.solve(policy, time_limit=seconds))
    except InvalidInput as error:
        if given:
            raise
        raise InvalidInput(
            f"The active policy does not suit the model {model.id}. {error.detail} "
            "Give another with --constraints.",
            **error.facts,
        ) from None


def _differences(database: Database, old: Model, new: Model) -> list[str]:
    """What would break a request, or change the meaning of one or of its answer."""
    before, after = old.schema.names, new.schema.names
    found = _changes("features", before, after) + _changes("classes", old.classes, new.classes)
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
