"""A stored bundle that is damaged, and files that are gone by the next start."""

import json
from contextlib import closing, suppress

import pytest
import sqlalchemy as sa

from demur.errors import DamagedModel, ModelMismatch
from demur.ledger.engine.database import Database
from demur.ledger.schema import bundles, files
from demur.service.active import Active
from demur.service.models.deploying import deploy_model
from demur.service.startup import prepare
from demur.settings import Settings
from tests.lines import limits, successor


@pytest.fixture(params=[bundles.c.id, files.c.digest], ids=["manifest", "file"])
def damaged(request, database_url, bundle_dir):
    key = request.param
    prepare(Settings(db=database_url, model=bundle_dir))
    with closing(Database(database_url)) as database:
        with database.write() as connection:
            name, stored = connection.execute(sa.select(key, key.table.c.content)).first()
            content = bytearray(stored)
            content[len(content) // 2] ^= 1
            connection.execute(key.table.update().where(key == name).values(content=bytes(content)))
        with pytest.raises(DamagedModel, match="intact copy") as error:
            Active(database)
        assert error.value.code == "storage_unavailable"
        yield database


def test_deploying_the_intact_folder_mends_it(damaged, model):
    deploy_model(damaged, model)
    assert Active(damaged).snapshot.model.id == model.id


def test_serving_the_intact_folder_mends_it(damaged, database_url, bundle_dir, model):
    assert "mended" in prepare(Settings(db=database_url, model=bundle_dir)).notices[0]
    assert Active(damaged).snapshot.model.id == model.id


def test_another_model_can_be_forced_in(damaged, model):
    other = successor(model)
    with suppress(ModelMismatch):  # Unless it has the file that was damaged, and mends it.
        deploy_model(damaged, other)
    deploy_model(damaged, other, force=True)
    assert Active(damaged).snapshot.model.id == other.id


def test_a_line_starts_after_its_files_are_gone(database_url, bundle_dir, tmp_path):
    first = prepare(Settings(db=database_url, model=bundle_dir))
    gone = {"model": tmp_path / "gone", "constraints": tmp_path / "gone.json"}
    again = prepare(Settings(db=database_url, **gone))
    assert again.revision == first.revision
    assert "holds no model" in again.notices[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_file_as_windows_saves_it(database_url, bundle_dir, tmp_path, encoding):
    path = tmp_path / "limits.json"
    path.write_text(json.dumps(limits(0.1, note="pęknięcie"), ensure_ascii=False), encoding)
    start = prepare(Settings(db=database_url, model=bundle_dir, constraints=path))
    assert start.revision.policy["note"] == "pęknięcie"
