"""Small fitted models for every test to share. They are read-only: copy before changing."""

import gc

import pytest

from demur.demos import inspection, three_classes
from demur.model.bundle.storage import save_bundle
from tests.tables.generated import inspected_parts

pytest_plugins = ["tests.caches", "tests.databases", "tests.pools", "tests.shared", "tests.drawn"]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imports stay to the end, so the garbage collector need not walk them again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(10_000)
        gc.enable()


@pytest.fixture(scope="session")
def model(shared_fit):
    """Features x1 and x2; classes w1, w2 and w3; 450 tune rows and 750 certify rows."""
    return shared_fit(three_classes.sample(3000, seed=0))


@pytest.fixture(scope="session")
def bundle_dir(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundles") / "three-classes"
    save_bundle(model, path)
    return path


@pytest.fixture(scope="session")
def folds_model(shared_fit):
    """Features width and depth; crack, dent, ok; all 600 rows in 3 folds."""
    return shared_fit(inspection.sample(600), ignore=("serial",), folds=3)


@pytest.fixture(scope="session")
def mixed_model(shared_fit):
    """Numbers width and depth, categories shift and supplier, `serial` ignored; crack, dent, ok."""
    return shared_fit(inspected_parts(), ignore=("serial",))


@pytest.fixture(scope="session")
def mixed_bundle_dir(mixed_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundles") / "parts"
    save_bundle(mixed_model, path)
    return path
