from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from demur.api.app import create_app
from demur.service.startup import prepare
from demur.settings import Settings


@pytest.fixture
def connect(database_url, bundle_dir, pool):
    """Each call starts another worker on the test's database, and gives a client of it."""
    with ExitStack() as stack:

        def connect(**options):
            settings = Settings(**{"db": database_url, "model": bundle_dir, **options})
            prepare(settings)
            client = TestClient(create_app(settings, pool), base_url="http://127.0.0.1:8000")
            return stack.enter_context(client)

        yield connect


@pytest.fixture
def client(connect):
    return connect()
