"""Keeps, from one test's line to the next, what a real line computes once.

Each start still reads, checks and writes all that it does in service. Only results that depend on
nothing but their arguments are kept, so a damaged file is read afresh.
"""

import zlib
from functools import lru_cache, partial
from types import SimpleNamespace

import pytest
from alembic.script import ScriptDirectory

from demur.ledger.control import bundles
from demur.ledger.engine import postgresql, sqlite
from demur.model.bundle import layout


class _Statements(dict):
    """SQLAlchemy's key begins with one engine's own dialect, which is left out here."""

    def get(self, key):
        return super().get(key[1:])

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


def _engine(make, statements, *arguments, **options):
    engine = make(*arguments, **options)
    engine.update_execution_options(compiled_cache=statements)
    return engine


@pytest.fixture(scope="session")
def cached_calls():
    """Each as an owner, a name and what replaces it."""
    read_scorer, read_scripts, scripts = layout.read_scorer, ScriptDirectory.from_config, {}
    scorer = lru_cache(8)(lambda files, folds: read_scorer(dict(files), folds))
    packing = SimpleNamespace(**vars(zlib))
    packing.compress, packing.decompress = map(lru_cache(64), (zlib.compress, zlib.decompress))

    def migrations(config):
        return scripts.setdefault(config.get_main_option("script_location"), read_scripts(config))

    return [
        (sqlite, "engine", partial(_engine, sqlite.engine, _Statements())),
        (postgresql, "engine", partial(_engine, postgresql.engine, _Statements())),
        (ScriptDirectory, "from_config", migrations),
        (bundles, "zlib", packing),
        (layout, "read_scorer", lambda files, folds=None: scorer(frozenset(files.items()), folds)),
    ]


@pytest.fixture
def warm_caches(cached_calls):
    with pytest.MonkeyPatch.context() as patch:
        for call in cached_calls:
            patch.setattr(*call)
        yield
