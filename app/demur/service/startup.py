"""Makes a database ready to serve from, once, before any worker starts."""

from contextlib import closing, suppress
from dataclasses import dataclass

import sqlalchemy as sa

from demur.errors import (
    InvalidInput,
    ModelMismatch,
    PolicyRefused,
    SolveTimeout,
    StaleRevision,
    TooLarge,
)
from demur.ledger.control.alarms import open_alarms
from demur.ledger.control.bundles import has_bundle, mend_bundle
from demur.ledger.control.revisions import Revision, list_models, read_active, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.head import lock_head, read_head
from demur.ledger.schema import head
from demur.model.bundle.storage import load_bundle
from demur.model.files import MANIFEST
from demur.model.model import Model
from demur.rules.policy.parsing import read_policy
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import series
from demur.rules.results.results import raise_if_refused
from demur.rules.solver import solve_policy
from demur.service.active import Snapshot, load_snapshot
from demur.service.extras import require_runnable, webhook_notices
from demur.service.revisions.history import NO_POLICY
from demur.service.revisions.revising import (
    Preconditions,
    RevisionRequest,
    SolveResult,
    commit,
)
from demur.service.revisions.solver import Solver
from demur.service.steps import update_step
from demur.service.timekeeping import check_clock
from demur.settings import Settings


@dataclass(frozen=True)
class Start:
    """The revision that will be served, and what the operator should know of it."""

    database: str
    revision: Revision
    notices: list[str]


def prepare(settings: Settings) -> Start:
    """Migrate the database, and give an empty one its model and first revision.

    A database in use is never changed, so a replica that restarts with old arguments cannot undo
    what was done since.
    """
    folder, path, notices = settings.model, settings.constraints, []
    with closing(Database(settings.db, settings.db_seconds)) as database:
        if folder and not (folder / MANIFEST).exists() and _has_revisions(database):
            notices.append(f"{folder} holds no model. Serving the one that is in the database.")
            folder = None
        if path and not path.exists() and _has_revisions(database):
            notices.append(f"{path} is gone. The limits are those that are in the database.")
            path = None
        model = load_bundle(folder) if folder else None
        policy = read_policy(path, settings.max_constraints) if path else None
        migrate(database)
        check_clock(database, is_start=True)
        if model and mend_bundle(database, model):
            notices.append(f"The stored copy of the model was damaged, and {folder} has mended it.")
        with database.read() as connection:
            empty = read_head(connection).revision == 0
        seeded = empty and seed_line(database, model, policy, settings.solve_seconds)
        with database.read() as connection:
            number = read_head(connection).revision
        snapshot = load_snapshot(database, number, 0, model)
        require_runnable(snapshot.model)
        notices += _renew_rule(Solver(database, settings.solve_seconds), snapshot)
        with database.write() as connection:
            lock_head(connection)
            update_step(connection)  # demur 0.1 took no step when it raised an alarm.
            opened = open_alarms(connection)
            notices += [each.detail for each in opened if each.kind in ("restore", "clock")]
            active = read_active(connection)
            known = model is None or has_bundle(connection, model.id)
            served = list_models(connection, 1, active.revision)
        notices += webhook_notices(database)

    if model is not None and not known:
        raise ModelMismatch(
            f"{database} serves the model {active.model}, and has never seen {model.id} "
            f"({settings.model}). To switch this line to it, use `demur deploy`; "
            "to start another line, give another --db."
        )
    if model is not None and model.id != active.model:
        fate = f"{active.model} has replaced" if model.id in served else "was never promoted"
        notices.append(
            f"{settings.model} is the model {model.id}, which {fate}. "
            f"Serving {active.model}, as the database says."
        )
    if policy is not None and not seeded:
        notices.append(
            f"--constraints only seeds an empty database, so revision {active.revision} stays. "
            "PUT /constraints changes the limits."
        )
    if not active.stated:
        notices.append(NO_POLICY)
    elif not active.policy["constraints"]:
        notices.append("No limits are set, so nothing is promised. PUT /constraints sets them.")
    return Start(str(database), active, notices)


def _renew_rule(solver: Solver, active: Snapshot) -> list[str]:
    """Solve the policy again if its rule is outdated, and say what was done."""
    if not active.outdated:
        return []
    fault = f"An earlier release solved revision {active.revision}, and {series(active.outdated)}."
    with solver.database.read() as connection:
        basis = read_revision(connection, active.revision)
    request = RevisionRequest("start", Preconditions(expected=[active.revision]))
    try:
        solved = solver.solve(active.model, active.policy)
        raise_if_refused(solved.output)  # It is not stored, or each start would add a refusal.
        made = commit(solver.database, request, solved, basis)
    except (PolicyRefused, InvalidInput, SolveTimeout, TooLarge) as error:
        return [f"{fault} Every part is held until you PUT /constraints. {error.detail}"]
    except StaleRevision:  # Another replica was first.
        return []
    return [f"{fault} Revision {made.revision} replaces it."] if made else []


def _has_revisions(database: Database) -> bool:
    if not database.has_table(head):
        return False
    with database.read() as connection:
        return bool(connection.scalar(sa.select(head.c.revision)))


def seed_line(
    database: Database, model: Model | None, policy: Policy | None, seconds: float
) -> bool:
    """Store revision 1. Returns False if another process got there first."""
    if model is None:
        raise InvalidInput(
            f"{database} holds no model yet. Name a bundle: `demur serve MODEL`.", field="model"
        )
    require_runnable(model)
    is_stated, policy = policy is not None, policy or Policy(constraints=[])
    # A line never starts on other limits than those it was given.
    solution = raise_if_refused(solve_policy(model.evidence, policy, seconds))
    solved = SolveResult(model, policy, solution, is_stated)
    with suppress(StaleRevision):
        commit(database, RevisionRequest("start", Preconditions(expected=[0])), solved)
        return True
    return False
