"""An operator lets a line learn, pauses it, and goes back a model."""

from itertools import count

import pytest
from playwright.sync_api import expect

from demur.client import Client
from demur.demos import three_classes
from demur.model.bundle.storage import save_bundle
from tests.console.pages import button, card, fits_the_window, go
from tests.inspection import inspect, parts
from tests.lines import limits

pytestmark = pytest.mark.slow

LEARN = "Learn from the inspectors"


def test_a_model_without_rows_says_how_to_get_them(serve, visit):
    server = serve()
    server.client.put("/constraints", json=limits(0.1, guarantee="running")).raise_for_status()
    page = visit(server, "model", expected=[422])
    expect(card(page, "Learning")).to_contain_text("demur fit --keep-rows")
    go(page, "Change limits")
    page.get_by_label(LEARN).check()
    expect(page.get_by_role("group", name="Learning")).to_contain_text("demur fit --keep-rows")


def test_a_line_learns_is_paused_and_goes_back(serve, visit, shared_fit, tmp_path):
    first = shared_fit(three_classes.sample(400, seed=0), keep_rows=True)
    save_bundle(first, tmp_path / "learner")
    server, seeds = serve(tmp_path / "learner"), count(1)
    client = Client(server.url, trust_env=False, timeout=90)
    client.put_constraints(limits(0.3, audit=0.5, max_subset=1))

    def learn(shift):
        inspect(server.client, parts(220, next(seeds), shift))
        assert any(client.budget(wait=60)["settled"] for _ in range(5))
        assert client.constraints()["cause"] == "learn"
        return client.constraints()["model"]

    page = visit(server, "limits", expected=[422], viewport={"width": 390, "height": 800})
    page.get_by_label(LEARN).check()
    button(page, "Make the limits running").click()
    button(page, "Apply").click()
    expect(card(page, "Apply")).to_contain_text("Revision 3 is active")

    page.get_by_label("Never offer to loosen it").check()  # A draft, which learning leaves valid.
    older, newer = learn(8), learn(16)
    page.reload()
    expect(button(page, "Discard changes")).to_be_visible()
    expect(page.get_by_text("The limits changed while")).to_have_count(0)
    button(page, "Apply").click()
    expect(card(page, "Apply")).to_contain_text("Revision 6 is active")

    go(page, "Now")
    learning = card(page, "Learning")
    expect(learning).to_contain_text(f"The model {newer} went on the line")
    button(learning, "Pause learning").dblclick()
    expect(learning).to_contain_text("The model stays as it is")
    button(learning, "Resume learning").click()
    expect(learning).to_contain_text("The next refit is due after")

    go(page, "History")
    run = page.get_by_role("article", name="Revisions 4 to 5")
    expect(run).to_contain_text("2 models learned")
    run.get_by_text("The earlier models (1)").click()
    button(run.get_by_role("group", name="Model of revision 4"), "Put this model back").click()
    assert fits_the_window(page)
    button(run, "Put it back").click()
    expect(page.get_by_role("article", name="Revision 9")).to_contain_text("Learning: on → off")
    assert client.model()["id"] == older
    assert client.restore_model(first.id, learn=True, if_revision=9)["policy"]["learn"]
    client.close()
