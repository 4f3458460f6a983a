from tests.api.conftest import client, connect  # noqa: F401  (fixtures)
from tests.databases import bare_database_url as database_url  # noqa: F401  (to restore into)
