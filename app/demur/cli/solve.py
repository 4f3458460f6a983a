"""`demur solve`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from demur.cli.terminal import warn


def solve(
    model: Annotated[Path, typer.Argument(help="A bundle.")],
    constraints: Annotated[Path, typer.Option(metavar="FILE", help="A policy, as JSON.")],
    certify: Annotated[
        bool, typer.Option(help="Without it, a forecast from the tune rows alone.")
    ] = True,
) -> None:
    """Print what PUT /constraints would answer. A refusal is printed too, with the status 1."""
    from demur.api.problem_details import problem_details
    from demur.errors import PolicyRefused
    from demur.model.bundle.storage import load_bundle
    from demur.rules.policy.parsing import read_policy
    from demur.rules.results.results import raise_if_refused
    from demur.rules.running.wording import offline_notices
    from demur.rules.solver import forecast_policy, solve_policy
    from demur.service.revisions.resources import preview_of
    from demur.settings import Settings

    settings = Settings.load()
    policy = read_policy(constraints, settings.max_constraints)
    fitted, method = load_bundle(model), solve_policy if certify else forecast_policy
    output = method(fitted.evidence, policy, settings.solve_seconds)
    try:
        document = preview_of(fitted.id, output).model_dump(mode="json")
    except PolicyRefused as refusal:
        typer.echo(json.dumps(problem_details(refusal), indent=2))
        raise
    typer.echo(json.dumps(document, indent=2))
    for notice in offline_notices(raise_if_refused(output).result):
        warn(notice)
