"""A stored bundle that is damaged, and files that are gone by the next start."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
import sqlalchemy as sa

from demur.errors import DamagedModel, ModelMismatch
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.schema import bundles, files
from demur.model.bundle.storage import load_bundle
from demur.service.active import Active, load_model
from demur.service.models.deploying import deploy_model
from demur.service.startup import prepare
from demur.settings import Settings
from tests.lines import limits, successor
from tests.released.releases import HERE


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


def test_a_damaged_copy_that_the_first_release_stored_is_mended_too(tmp_path):
    path, folder, url = tmp_path / "old.db", tmp_path / "fitted", f"sqlite:///{tmp_path}/old.db"
    path.write_bytes(gzip.decompress((HERE / "0.1.0/sqlite.db.gz").read_bytes()))
    shutil.unpack_archive(HERE / "0.1.0/fitted.zip", folder)
    name = load_bundle(folder).id
    with closing(sqlite3.connect(path)) as old, old:
        [stored] = old.execute("SELECT content FROM bundles WHERE id = ?", [name]).fetchone()
        content = bytearray(stored)
        content[content.index(b"tune.safetensors") + 100] ^= 1
        old.execute("UPDATE bundles SET content = ? WHERE id = ?", [content, name])
    with closing(Database(url)) as database:
        migrate(database)
        with pytest.raises(DamagedModel, match="intact copy"):
            load_model(database, name)
        assert "mended" in prepare(Settings(db=url, model=folder)).notices[0]
        assert load_model(database, name).id == name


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
