"""What is costly to make is made once, for all the processes of a run.

If TEST_MODEL_CACHE names a folder, the fitted models are kept there for later runs too.
"""

import hashlib
import os
import shutil
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import grimp
import pytest
from filelock import FileLock

import demur
from demur.model.bundle.storage import load_bundle, save_bundle


def made_once(folder, make):
    """`folder`, filled by `make(folder)` in the first process that asks. The others wait for it."""
    done = Path(f"{folder}.done")
    with FileLock(f"{folder}.lock"):
        if not (done.exists() and folder.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)  # What a failed try left.
            folder.mkdir()
            make(folder)
            done.touch()
    return folder


def quick_fit(table, **options):
    # Imported here, so that tests with no use for a fit do not wait for the training libraries.
    from demur.training.fitting import FitOptions, fit_model

    return fit_model(table, "label", FitOptions(members=4, **options))


def fit_sources():
    """The file of every module that a fit imports, however indirectly, and this one."""
    graph, fitting = grimp.build_graph("demur", cache_dir=None), "demur.training.fitting"
    top = Path(demur.__file__).parents[1]
    stems = [top.joinpath(*name.split(".")) for name in graph.find_upstream_modules(fitting)]
    stems.append(top.joinpath(*fitting.split(".")))
    files = [stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py") for stem in stems]
    return [*sorted(files), Path(__file__)]


@cache
def _code_digest():
    libraries = sorted({f"{each.name}=={each.version}" for each in distributions()})
    sources = [path.read_bytes() for path in fit_sources()]
    return hashlib.sha256(repr((libraries, sources)).encode()).hexdigest()


def fit_key(table, options, code):
    given = table.to_csv(), list(map(str, table.dtypes)), sorted(options.items()), code
    return hashlib.sha256(repr(given).encode()).hexdigest()[:32]


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A temporary folder that all the processes of this run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def shared_fit(run_folder):
    """`quick_fit`, done once. For session and module fixtures, which no test's patch can reach."""
    kept = os.environ.get("TEST_MODEL_CACHE")
    home = Path(kept or run_folder)
    home.mkdir(parents=True, exist_ok=True)

    def shared_fit(table, **options):
        folder = home / f"model-{fit_key(table, options, _code_digest() if kept else '')}"
        made_once(folder, lambda path: save_bundle(quick_fit(table, **options), path))
        return load_bundle(folder)

    return shared_fit
