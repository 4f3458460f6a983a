from contextlib import closing
from types import SimpleNamespace

import pytest

from demur.ledger.engine.database import Database
from demur.service.active import Active
from demur.service.predict.decider import Decider
from demur.service.revisions.policies import Policies
from demur.service.revisions.scheduler import Scheduler
from demur.service.revisions.solver import Solver
from demur.service.startup import prepare
from demur.settings import Settings
from tests.api.conftest import client, connect  # noqa: F401  (fixtures)


@pytest.fixture
def workers(database_url, bundle_dir, pool):
    """The components of two workers, which share nothing but a database."""

    def worker(database):
        active = Active(database)
        solver = Solver(database, 60, pool)
        policies = Policies(active, solver)
        return SimpleNamespace(
            database=database,
            active=active,
            decide=Decider(database, active).decide,
            solver=solver,
            policies=policies,
            scheduler=Scheduler(database, policies),
        )

    prepare(Settings(db=database_url, model=bundle_dir))
    with closing(Database(database_url)) as first, closing(Database(database_url)) as second:
        yield worker(first), worker(second)
