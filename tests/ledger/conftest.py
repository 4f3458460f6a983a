from tests.databases import database, database_url  # noqa: F401  (fixtures)
