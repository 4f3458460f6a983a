import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.errors import InvalidInput, ModelMismatch, PolicyRefused
from demur.service.startup import prepare
from demur.settings import Settings
from tests.lines import IMPOSSIBLE, limits, switch_model


@pytest.fixture
def start(database_url, tmp_path):
    def start(model=None, policy=None):
        path = None
        if policy is not None:
            path = tmp_path / "policy.json"
            path.write_text(json.dumps(policy))
        return prepare(Settings(db=database_url, model=model, constraints=path))

    return start


def test_an_empty_database_needs_a_model(start):
    with pytest.raises(InvalidInput, match="demur serve MODEL"):
        start()


def test_a_start_without_limits_says_so(start, bundle_dir):
    started = start(bundle_dir)
    assert (started.revision.revision, started.revision.cause) == (1, "start")
    assert "No limits are set" in started.notices[0]


def test_constraints_seed_an_empty_database_and_no_other(start, bundle_dir):
    first = start(bundle_dir, limits(0.1))
    assert first.notices == []
    second = start(bundle_dir, limits(0.2))
    assert second.revision == first.revision == start().revision
    assert "only seeds an empty database" in second.notices[0]


def test_limits_that_cannot_be_met_start_nothing(start, bundle_dir):
    with pytest.raises(PolicyRefused):
        start(bundle_dir, IMPOSSIBLE)
    assert start(bundle_dir, limits(0.1)).revision.revision == 1


def test_a_second_model_is_refused(start, bundle_dir, mixed_bundle_dir, model):
    start(bundle_dir)
    with pytest.raises(ModelMismatch, match=r"deploy.*--db"):
        start(mixed_bundle_dir)
    assert start().revision.model == model.id


def test_old_arguments_do_not_undo_a_change_of_model(start, database_url, bundle_dir, mixed_model):
    start(bundle_dir)
    switch_model(database_url, mixed_model)
    started = start(bundle_dir)
    assert started.revision.model == mixed_model.id
    assert "has replaced" in started.notices[0]


def test_several_starts_at_once_make_one_revision(start, bundle_dir):
    with ThreadPoolExecutor(4) as pool:
        assert {s.revision.revision for s in pool.map(start, [bundle_dir] * 4)} == {1}
