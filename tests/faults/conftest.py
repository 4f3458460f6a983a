import pytest

from benchmarks.postgres import private_cluster
from tests.databases import POSTGRES_URL


@pytest.fixture
def cluster():
    """Not the server of TEST_POSTGRES_URL, which other tests are using: this one gets crashed."""
    if not POSTGRES_URL:
        pytest.skip("TEST_POSTGRES_URL is not set.")
    with private_cluster() as cluster:
        yield cluster
