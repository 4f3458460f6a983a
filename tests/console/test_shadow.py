from contextlib import closing

import pytest
from playwright.sync_api import expect

from demur.ledger.engine.database import Database
from demur.service.models.shadows import place_shadow
from tests.console.pages import button, card, fits_the_window
from tests.inspection import audit_all, inspect, parts, send
from tests.lines import successor

pytestmark = pytest.mark.slow


def test_the_shadow_on_show_is_the_one_that_is_promoted(serve, visit, model, shared_fit):
    server, rival = serve(), shared_fit(parts(800, seed=5, shift=1.5))
    audit_all(server.client, 0.1)
    with closing(Database(server.db)) as database:
        place_shadow(database, rival, note="<b>new lamp</b>")
        inspect(server.client, parts(400, seed=1, shift=1.5))
        send(server.client, parts(5, seed=2, shift=1.5))
        page = visit(server, "model", expected=[409], viewport={"width": 390, "height": 800})
        shadow = card(page, "Shadow")
        expect(shadow).to_contain_text("<b>new lamp</b>")
        expect(shadow.get_by_role("row", name="wrong answer").first).to_contain_text("Shadow")
        listed = shadow.get_by_role("table", name="The latest disagreements")
        expect(listed.get_by_role("row").nth(1)).to_contain_text("Drawn for audit")
        assert fits_the_window(page)

        expect(button(shadow, "Promote")).to_be_enabled()
        page.route("**/shadow/promote", lambda route: _after(route, database, model), times=1)
        button(shadow, "Promote").click()
    expect(shadow.get_by_role("alert")).to_contain_text("nothing was done")
    expect(shadow).to_contain_text(f"Model {successor(model).id} has been the shadow")
    button(shadow, "Promote").click()
    expect(shadow).to_contain_text("promoted, as revision 3")
    expect(card(page, f"Model {successor(model).id}")).to_be_visible()


def _after(route, database, model):
    """Another operator places a shadow while the click is on its way."""
    place_shadow(database, successor(model))
    route.continue_()
