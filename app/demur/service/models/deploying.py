"""Candidates that somebody names: a bundle, or a model that the line has served before."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from demur.errors import NotFound
from demur.ledger.control.bundles import mend_bundle
from demur.ledger.control.revisions import Revision, has_served, read_active, read_revision
from demur.ledger.engine.database import Database
from demur.model.model import Model
from demur.rules.policy.fields import Text
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Result, raise_if_refused
from demur.service.models.pipeline import Candidate, Pipeline
from demur.service.revisions.revising import Preconditions, RevisionRequest
from demur.service.revisions.solver import Solver
from demur.shapes import Shape

Note = Annotated[Text, Field(max_length=2000)]
Force = Annotated[
    bool, Field(strict=True, description="Allow other features, column order or classes.")
]


class RollbackRequest(Shape):
    note: Note | None = None
    learn: bool | None = Field(
        default=None, strict=True, description="False pauses learning, so that the model stays."
    )
    force: Force = False


@dataclass(frozen=True)
class Deployment:
    """`revision` is None after a dry run. `differences` are those that `force` let through.

    Unless its policy `is_stated`, every part is held, whatever the `result` says.
    """

    replaced: Revision
    result: Result
    differences: list[str]
    revision: Revision | None
    is_stated: bool


def deploy_model(
    database: Database,
    model: Model | str,
    policy: Policy | None = None,
    *,
    note: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    solve_seconds: float = 10.0,
) -> Deployment:
    """Make a model, or the one with this id, active. Running workers follow by themselves."""
    pipeline, revision = Pipeline(Solver(database, solve_seconds)), None
    if isinstance(model, str):
        model = _served_model(pipeline, model)
    candidate = Candidate(model, policy, note, force=force)
    if dry_run:
        with database.read() as connection:
            replaced = read_active(connection)
        pipeline.check(candidate, replaced)
        result = raise_if_refused(pipeline.solve(candidate, replaced).output).result
    else:
        mend_bundle(database, model)
        revision = pipeline.activate(
            RevisionRequest("deploy", Preconditions()), lambda _: candidate
        )
        with database.read() as connection:
            replaced = read_revision(connection, revision.revision - 1)
        result = Result.model_validate(revision.result)
    differences = pipeline.differences(model, replaced) if force else []
    return Deployment(replaced, result, differences, revision, bool(policy) or replaced.stated)


def restore_earlier(
    pipeline: Pipeline, model_id: str, asked: RollbackRequest, preconditions: Preconditions
) -> Revision:
    """Make an earlier model the active one, under the active policy."""
    return pipeline.activate(
        RevisionRequest("deploy", preconditions),
        lambda _: Candidate(_served_model(pipeline, model_id), **dict(asked)),
    )


def _served_model(pipeline: Pipeline, model_id: str) -> Model:
    """The database also has former shadows, which have never been tried on the line."""
    with pipeline.database.read() as connection:
        if not has_served(connection, model_id):
            raise NotFound(
                f"This line has never served a model {model_id}. "
                "GET /constraints/history names those that it has."
            )
    return pipeline.load(model_id)
