"""`demur deploy`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.database import DatabaseUrl, opened
from demur.cli.terminal import say, warn
from demur.errors import InvalidInput

if TYPE_CHECKING:
    from demur.ledger.control.revisions import Revision
    from demur.service.models.deploying import Deployment
    from demur.service.models.shadows import Placement


def deploy(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL|ID", help="A bundle, or the id of one served here before."),
    ],
    db: DatabaseUrl = None,
    constraints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A policy, in place of the active one.")
    ] = None,
    note: Annotated[str | None, typer.Option(help="Why, for the history.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Allow other features, column order or classes.")
    ] = False,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Only compare it with the active model, on the log.")
    ] = False,
) -> None:
    """Switch a line to another model, running or not, with its limits solved anew."""
    from demur.ledger.control.schedule import list_due
    from demur.ledger.head import read_head
    from demur.model.bundle.storage import load_bundle
    from demur.rules.policy.parsing import read_policy
    from demur.service.models.deploying import deploy_model
    from demur.service.models.shadows import place_shadow
    from demur.settings import Settings
    from demur.shapes import stamp

    if shadow and constraints:
        raise InvalidInput(
            "A shadow's rule is always solved for the active policy, so --shadow takes no "
            "--constraints."
        )
    settings = Settings.load(db=db)
    policy = read_policy(constraints, settings.max_constraints) if constraints else None
    with opened(db) as database:
        with database.read() as connection:
            if not read_head(connection).revision:
                raise InvalidInput(f"{database} has no model to replace: `demur serve MODEL`.")
        is_id = re.fullmatch("[0-9a-f]{12}", model) and not Path(model).is_dir()
        fitted = model if is_id else load_bundle(model)
        name = fitted if isinstance(fitted, str) else fitted.id
        if shadow:
            seconds = settings.solve_seconds
            placed = place_shadow(
                database, fitted, note=note, dry_run=dry_run, force=force, solve_seconds=seconds
            )
            _report_shadow(name, placed)
            return
        with database.read() as connection:
            for change in list_due(connection) if policy else ():
                if change.if_revision is not None:
                    due = stamp(change.at)
                    warn(f"New limits drop scheduled change {change.id}, which is due {due}.")
        done = deploy_model(
            database,
            fitted,
            policy,
            note=note,
            dry_run=dry_run,
            force=force,
            solve_seconds=settings.solve_seconds,
        )
    _report(name, done)


def _report(model: str, done: "Deployment") -> None:
    from demur.rules.running.wording import word_guarantee
    from demur.service.revisions.history import NO_POLICY

    result, old = done.result, done.replaced
    for warning in (*done.differences, *result.warnings):
        warn(warning)
    if done.revision is None:
        say(f"Dry run: the model {model} would replace {old.model}. Nothing has changed.")
    else:
        say(f"Revision {done.revision.revision} is active, on the model {model}.")
    for constraint in result.constraints:
        say(f"  {constraint.says} ({word_guarantee(constraint)})")
    if done.is_stated:
        say(f"People will see {result.workload:.1%} of all rows, against {_workload_under(old)}.")
    else:
        warn(NO_POLICY)
    if done.revision is not None and old.model != model:
        say(f"To go back: demur deploy {old.model}")


def _report_shadow(model: str, placed: "Placement") -> None:
    from demur.service.models.shadow_report import ShadowRefusal

    active, earlier, output = placed.active, placed.earlier, placed.output
    for difference in placed.differences:
        warn(difference)
    if model == active.model:
        warn("This is the active model, so it will be compared with itself.")
    if earlier and earlier.model == model:
        say(f"The model {model} is the shadow already, and keeps the parts that it has seen.")
    else:
        instead = f", in place of {earlier.model}" if earlier else ""
        say(
            f"The model {model} is the shadow{instead}. It decides nothing."
            if placed.shadow
            else f"Dry run: the model {model} would be the shadow{instead}. Nothing has changed."
        )
    if isinstance(output, ShadowRefusal):
        warn(
            "It cannot keep the active limits, so until those change it is neither compared nor "
            f"promoted. {output.detail}"
        )
        return
    for warning in output.result.warnings:
        warn(warning)
    say(
        f"On its held-out rows people would see {output.result.workload:.1%}, against "
        f"{_workload_under(active)}."
    )
    if placed.shadow:
        say(
            f"GET /shadow and the console's Model page compare it with {active.model}, from "
            f"decision {placed.shadow.after_decision + 1:,} on, and promote it."
        )


def _workload_under(revision: "Revision") -> str:
    workload = revision.result["workload"] if revision.stated else 1
    return f"{workload:.1%} under revision {revision.revision}"
