"""The console on a line whose ids have jumped."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.schema import head
from tests.console.pages import card
from tests.lines import limits

pytestmark = pytest.mark.slow


def test_skipped_ids_are_not_counted_as_refused_models(serve, visit):
    server = serve()
    assert server.client.put("/constraints", json=limits(1e-4)).status_code == 409
    with closing(Database(server.db)) as database:
        with database.write() as connection:
            connection.execute(head.update().values(home=[]))
        migrate(database)
    assert server.client.put("/constraints", json=limits(1e-4)).status_code == 409
    refused = card(visit(server, "history"), "Refused changes")
    expect(refused.get_by_role("article")).to_have_count(2)
    assert "Other models" not in refused.inner_text()
