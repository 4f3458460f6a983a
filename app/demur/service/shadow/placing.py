"""Places a model beside the active one. No worker needs to hear of it."""

from dataclasses import dataclass

from demur.errors import ModelMismatch
from demur.ledger.control.bundles import add_bundle, mend_bundle
from demur.ledger.control.revisions import Revision, read_active
from demur.ledger.control.shadows import Shadow, add_shadow, find_shadow
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.model.bundle.storage import pack_bundle
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.results.results import Solution
from demur.service.active import load_model
from demur.service.revisions.deployment import find_differences
from demur.service.revisions.revising import policy_for_new_model
from demur.service.shadow.solving import Unsolved, solve_for_shadow


@dataclass(frozen=True)
class Placement:
    """`shadow` is None after a dry run, and `earlier` is the one that was there before."""

    active: Revision
    output: Solution | Unsolved
    differences: list[str]
    earlier: Shadow | None
    shadow: Shadow | None = None


def place_shadow(
    database: Database,
    model: Model,
    *,
    note: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    solve_seconds: float = 10.0,
) -> Placement:
    """A model that cannot keep the active policy is placed too, since the policy may change."""
    with database.read() as connection:
        active, earlier = read_active(connection), find_shadow(connection)
    note = policy_for_new_model(None, active, note).note  # Checked now: a promotion will carry it.
    differences = find_differences(database, load_model(database, active.model, model), model)
    if differences and not force:
        raise ModelMismatch(
            f"The model {model.id} does not fit the callers of {active.model}. "
            f"{' '.join(differences)} Give --force to have it as the shadow all the same."
        )
    output = solve_for_shadow(database, model, parse_policy(active.policy), solve_seconds)
    if dry_run:
        return Placement(active, output, differences, earlier)
    bundle = pack_bundle(model)
    mend_bundle(database, model.id, bundle)
    with database.write() as connection:
        locked = lock_head(connection)
        earlier = find_shadow(connection)
        add_bundle(connection, model.id, bundle)
        shadow = add_shadow(connection, locked, model.id, note)
    return Placement(active, output, differences, earlier, shadow)
