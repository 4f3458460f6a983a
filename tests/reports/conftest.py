from tests.api.conftest import client, connect, database_url  # noqa: F401  (fixtures)
