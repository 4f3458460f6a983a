"""`demur demo`."""

import json
import shlex
import signal
import sys
import threading
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from demur.cli.progress import stage_bars
from demur.cli.serve import announce
from demur.cli.terminal import say, warn
from demur.errors import DemurError, InvalidInput

if TYPE_CHECKING:
    from demur.model.model import Model


class Demo(StrEnum):
    THREE_CLASSES = "three-classes"
    DIGITS = "digits"
    PICTURES = "pictures"


# The error limit that each demo starts on, and the one that it suggests trying.
_ERROR_LIMITS = {
    Demo.THREE_CLASSES: (0.05, 0.02),
    Demo.DIGITS: (0.02, 0.01),
    Demo.PICTURES: (0.06, 0.04),
}
_MEMBERS = 4
_ROWS, _PICTURES = 6000, 400
_AUDIT = 0.1  # Far more than a line would inspect, so that the rates show soon.


def demo(
    problem: Annotated[
        Demo, typer.Argument(help="Three classes in a plane, handwritten digits, or drawn parts.")
    ] = Demo.THREE_CLASSES,
    port: Annotated[int | None, typer.Option(show_default="8000", help="Port.")] = None,
    traffic: Annotated[bool, typer.Option(help="Send simulated parts, and inspect them.")] = True,
    drift: Annotated[
        bool, typer.Option("--drift", help="Set a running limit, and let the line go wrong.")
    ] = False,
) -> None:
    """Fit a small model and serve it, with limits set, on a temporary database."""
    if drift and not traffic:
        raise InvalidInput("--drift needs the simulated parts, so leave out --no-traffic.")
    if drift and problem is Demo.PICTURES:
        raise InvalidInput("--drift goes with the demos on tables.")

    from demur.api.server import check_address, run
    from demur.demos.drift import POLICY
    from demur.model.bundle.storage import save_bundle
    from demur.service.startup import prepare
    from demur.settings import Settings

    # By default, a SIGTERM during the fit would leave the folder behind.
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit(0))
    first, tighter = _ERROR_LIMITS[problem]
    with TemporaryDirectory(prefix="demur-demo-") as name:
        bundle, policy = Path(name, "model"), Path(name, "policy.json")
        settings = Settings.load(
            model=bundle, constraints=policy, db=f"sqlite:///{Path(name, 'demur.db')}", port=port
        )
        url = check_address(settings)
        say(f"Fitting a small model on {problem}...")
        model = _fit(problem, Path(name, "parts"))
        save_bundle(model, bundle)
        policy.write_text(json.dumps(POLICY if drift else _policy(first)))
        announce(prepare(settings), url)
        if drift:
            say(f"\nWatch the budget at {url}. The line drifts and recovers every three minutes.\n")
        else:
            sent = f"-H 'Content-Type: application/json' -d {_quoted(model.card['example'])}"
            if model.vision:
                sent = "-F " + shlex.quote(f"image=@{min(Path(name, 'parts', 'crack').iterdir())}")
            _suggest(url, sent, tighter)
            if traffic:
                say("Simulated parts are on their way. --no-traffic leaves the line empty.")
            say("`demur demo --drift` shows a limit that holds while the line goes wrong.\n")
        if traffic:
            threading.Thread(target=_feed, args=(problem, url, drift), daemon=True).start()
        run(settings)


def _fit(problem: Demo, folder: Path) -> "Model":
    from demur.demos import digits, pictures, three_classes
    from demur.training.dispatch import fit_data
    from demur.training.fitting import fit_model
    from demur.training.options import FitOptions, PictureOptions

    if problem is Demo.PICTURES:
        options = FitOptions(members=_MEMBERS), PictureOptions(image_size=140)
        with stage_bars("pictures", "Encoded") as progress:
            return fit_data(
                pictures.write_folder(folder, _PICTURES), None, *options, progress=progress
            )
    table = digits.table() if problem is Demo.DIGITS else three_classes.sample(_ROWS, seed=0)
    return fit_model(table, "label", FitOptions(members=_MEMBERS, seed=0))


def _feed(problem: Demo, url: str, drift: bool) -> None:
    import numpy as np

    from demur.client import Client
    from demur.demos import digits, pictures, three_classes
    from demur.demos.drift import DriftingLine
    from demur.demos.traffic import Traffic
    from demur.training.options import FitOptions
    from demur.training.preparation import prepare_rows

    rng = np.random.default_rng(1)
    if problem is Demo.DIGITS:  # There are no new digits, so the held-out ones come round again.
        table = digits.table()
        parts = table.iloc[prepare_rows(table, "label", FitOptions(seed=0))[1].certify]
    else:
        parts = three_classes.sample(200_000, seed=1)
    draw = partial(parts.sample, replace=True, random_state=rng)
    with Client(url, trust_env=False) as client:
        try:
            if problem is Demo.PICTURES:
                Traffic(client, partial(pictures.sample, rng=rng)).run(first=40, a_second=1)
            else:
                (DriftingLine(client, draw, say) if drift else Traffic(client, draw)).run()
        except DemurError as error:
            warn(f"The simulated parts have stopped. {error.detail}")


def _policy(error: float) -> dict[str, Any]:
    return {"constraints": [{"rate": "error", "max": error}], "audit": _AUDIT}


def _quoted(body: dict[str, Any]) -> str:
    return shlex.quote(json.dumps(body))


def _suggest(url: str, part: str, tighter: float) -> None:
    def curl(method: str, path: str, body: dict[str, Any]) -> str:
        return (
            f"curl -X {method} {url}{path} -H 'Content-Type: application/json' -d {_quoted(body)}"
        )

    requests = {
        "Decide a row": f"curl -X POST {url}/predict {part}",
        "Tighten the error limit; nothing is refitted": curl(
            "PUT", "/constraints", _policy(tighter)
        ),
        "Ask for more than the data can certify": curl("PUT", "/constraints", _policy(0.0001)),
        "Follow the decisions": f"curl '{url}/decisions?after=0&wait=30'",
        "See how the limits have changed": f"curl {url}/constraints/history",
    }
    say("\nIn another terminal, try these:")
    for purpose, request in requests.items():
        say(f"\n# {purpose}\n{request}")
    say()
