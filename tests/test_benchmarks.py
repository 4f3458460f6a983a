"""Every benchmark runs to its end at a tiny size, on made-up data. No figure is judged here."""

import re
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks import timed_solves
from benchmarks.datasets import SUFFIX
from benchmarks.monitoring.drift import AREAS, LENGTHS
from demur.model.bundle.storage import save_bundle
from demur.training.options import PictureOptions
from tests.servers import forked
from tests.shared import made_once

ROOT = Path(__file__).parents[1]
BEANS = ["BARBUNYA", "BOMBAY", "DERMASON", "SIRA"]
SIZES = [*AREAS, *LENGTHS, "ShapeFactor1", "ShapeFactor2"]

VERDICTS = re.compile(r"broke|over its limit|times as many parts")

# By module, its arguments. test_paper_benchmarks.py runs every part of the papers.
COMMANDS = {
    "faults": "--kills 1 --decisions 200 --restarts 1 --replicas 2",
    "folds.same_rows": "1",
    "folds.tune_rows": "{data} --sets dry_bean --members 1 --draws 1",
    "lac_sets": "{data} dry_bean",
    "learning.__main__": "{data} --only elec2 --parts 300 --members 1",
    "log": "--decisions 500",
    "monitoring.__main__": "--runs 1",
    "monitoring.drift": "{data} --repeat 1",
    "papers.__main__": "{data}/one --only ranking --figures {scratch}",
    "pictures.review": "--splits 1",
    "pictures.speed": "--encoder {plates}/tiny.onnx",
    "predict_memory": "--rows 200 400",
    "promise.__main__": "--draws 1",
    "promise.hindsight": "--draws 1",
    "review_share": "{data} --sets dry_bean --splits 1",
    "risk_coverage": "{data}/one",
    "running.drift": "{data} --runs 1",
    "running.promise": "--runs 1",
    "running.steady": "--draws 1",
    "segments": "--draws 1 --rounds 1",
    "serving.__main__": "{data}/model {data}/dry_bean.csv.gz --seconds 1 --rounds 1 --soak 1 "
    "--checkout {root} version running puts refit start growth ceiling soak",
    "solver_speed": "{data} --checkout {root} --rounds 1",
    "statement.__main__": "--runs 1",
    "statement.exports": "--runs 1",
    "statement.speed": "--decisions 10000 --line usual",
    "training_speed": "--members 16",
}
# The sizes that no option sets.
BEAN_DRIFT = {"FITTED": 1500, "HEALTHY": 100, "RISING": 100}
CONSTANTS = {
    "monitoring.drift": BEAN_DRIFT | {"DRIFTED": 1200},
    "running.streams": BEAN_DRIFT | {"FIRST_ROWS": 1500, "LIMITS": {"elec2": 0.08}},
    "running.drift": {"STRETCH": 200},
    "running.steady": {"PARTS": 1000},
    "serving.endurance": {"SOAK_STEPS": 1, "LOG_SIZES": (1000, 2000), "PROBES": 3},
    "serving.head_row": {"WRITERS": (1,), "COMMIT_ROWS": (32,)},
    "serving.refit": {"PUTS": 2},
    "solver_speed": {"ROWS": 100, "ASCENT_STEPS": 20},
    "timed_solves": {"CASES": dict([next(iter(timed_solves.CASES.items()))])},
    "training_speed": {"STEPS": {16: 2}},
}


def made_up_beans():
    x, labels = make_classification(
        3000, len(SIZES), n_informative=6, n_redundant=0, n_classes=4, class_sep=2.2, flip_y=0,
        random_state=0,
    )  # fmt: skip
    return pd.DataFrame(x + 20, columns=SIZES).assign(label=[BEANS[each] for each in labels])


@pytest.fixture(scope="session")
def data(run_folder, shared_fit):
    """One table under the name of each public set, and a `model` of it."""

    def make(folder):
        table = made_up_beans()
        for name in ("dry_bean", "letter", "one/dry_bean", "streams/elec2"):
            (folder / name).parent.mkdir(exist_ok=True)
            table.to_csv(folder / f"{name}{SUFFIX}", index=False)
        save_bundle(shared_fit(table), folder / "model")

    return made_once(run_folder / "benchmarks", make)


@pytest.fixture
def tiny(monkeypatch, plates, tmp_path):
    for module, constants in CONSTANTS.items():
        for name, value in constants.items():
            monkeypatch.setattr(f"benchmarks.{module}.{name}", value)

    @dataclass(frozen=True)
    class TinyEncoder(PictureOptions):
        encoder: str = str(plates / "tiny.onnx")

    files = sorted((plates / "parts").glob("*/*.png"))
    cells = pd.DataFrame({"file": files, "label": [each.parent.name for each in files]})
    monkeypatch.setattr("benchmarks.pictures.review.PictureOptions", TinyEncoder)
    monkeypatch.setattr("benchmarks.pictures.review.read_cells", lambda: cells)
    monkeypatch.setattr("benchmarks.pictures.speed.read_cells", lambda: cells)
    monkeypatch.setattr("benchmarks.serving.bench.running", forked)
    monkeypatch.setenv("DEMUR_CACHE", str(tmp_path / "cache"))
    with threadpool_limits(1):
        yield


@pytest.fixture
def output_of(tiny, data, plates, tmp_path, monkeypatch, capsys):
    def output_of(module, arguments):
        places = {"data": data, "plates": plates, "root": ROOT, "scratch": tmp_path}
        words = [word.format(**places) for word in arguments.split()]
        monkeypatch.setattr(sys, "argv", [module, *words])
        try:
            import_module(f"benchmarks.{module}").main()
        except SystemExit as end:
            # A benchmark exits with its verdict on the figures, which means nothing at this size.
            assert end.code in (0, None) or end.code is True or VERDICTS.search(str(end.code)), (
                end.code
            )
        return capsys.readouterr().out

    return output_of


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::UserWarning"
)  # Of 0 / 0, and MAPIE's.
@pytest.mark.parametrize("module", COMMANDS)
def test_a_benchmark_gives_figures(module, output_of):
    assert re.search(r"\n.*\d", output_of(module, COMMANDS[module])), "No figure under a heading."


@pytest.mark.slow
def test_the_folds_are_compared_with_the_split(output_of, tmp_path):
    for name, folds in (("folds", 3), ("split", 0)):
        arguments = f"{{data}} --sets dry_bean --rest 300 --members 1 --draws 1 --folds {folds}"
        (tmp_path / name).write_text(output_of("folds.draws", arguments))
    assert "geometric mean" in output_of("folds.compare", "{scratch}/folds {scratch}/split")


def test_no_benchmark_is_left_out():
    folder = ROOT / "benchmarks"
    found = {
        ".".join(path.relative_to(folder).with_suffix("").parts)
        for path in folder.rglob("*.py")
        if "\ndef main(" in path.read_text()
    }
    assert found == {*COMMANDS, "folds.draws", "folds.compare"}
