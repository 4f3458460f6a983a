from contextlib import closing

import pytest
from playwright.sync_api import expect

from demur.ledger.engine.database import Database
from demur.service.keys import create_key, revoke_key
from tests.console.pages import button, card, go
from tests.lines import ROW, limits

pytestmark = pytest.mark.slow


def test_each_role_sees_only_what_it_may_do(serve, visit):
    server = serve()
    server.client.put("/constraints", json=limits(0.1, audit=1))
    server.client.post("/predict", json=ROW | {"ref": "part-17"})
    with closing(Database(server.db)) as database:
        roles = ("predict", "read", "review", "operate")
        keys = {role: create_key(database, f"{role}-key", role) for role in roles}
        page = visit(server, expected=[401])

        def sign_in(key):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")

        sign_in("demur_wrong")
        expect(page.get_by_role("alert")).to_contain_text("unknown")
        sign_in(keys["predict"])
        expect(page.get_by_role("alert")).to_contain_text("may only predict")
        for role, reviews, operates in (("read", 0, 0), ("review", 1, 0), ("operate", 1, 1)):
            sign_in(keys[role])
            go(page, "limits")
            expect(card(page, "What it would cost").get_by_role("table")).to_be_visible()
            expect(card(page, "Apply")).to_have_count(operates)
            go(page, "History")
            expect(page.get_by_role("article", name="Revision 1")).to_be_visible()
            expect(button(page, "Restore")).to_have_count(operates)
            go(page, "Review")
            expect(card(page, "part-17")).to_be_visible()
            expect(page.get_by_role("group", name="True class")).to_have_count(reviews)
            go(page, "Model")
            expect(card(page, "Report")).to_be_visible()
            expect(card(page, "Recalibrate")).to_have_count(operates)
            go(page, "Now")
            if not operates:
                button(page, "Sign out").click()
        revoke_key(database, "operate-key")
    expect(page.get_by_role("alert")).to_contain_text("revoked")
