"""An inspector records a kind of defect that the model lacks."""

import pytest
from playwright.sync_api import expect

from tests.console.pages import button, card, fits_the_window, go, ready_part
from tests.lines import ROW, limits

pytestmark = pytest.mark.slow

BURN = "<i>burn</i> mark"


def test_a_new_class_gets_a_button_and_an_alarm(serve, visit):
    server = serve()
    server.client.put("/constraints", json=limits(0.2, audit=1)).raise_for_status()
    for ref in ("first", "second", "third"):
        server.client.post("/predict", json=ROW | {"ref": ref}).raise_for_status()
    page = visit(server, "review", expected=[422], viewport={"width": 768, "height": 1024})
    note, name = page.get_by_label("Note, sent with"), page.get_by_label("Name of the new class")

    ready_part(page, "first")
    note.press_sequentially("1 ring", delay=100)  # Slowly enough for 1 to be a class's key.
    button(page, "Another class…").click()
    name.fill("W1")
    name.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("a misspelling of its class 'w1'")
    expect(note).to_have_value("1 ring")
    assert fits_the_window(page)
    name.fill(BURN)
    ready_part(page, "first")
    name.press("Enter")
    expect(page.get_by_text(f"is recorded as {BURN}, a new class")).to_be_visible()
    button(ready_part(page, "second"), BURN).click()
    ready_part(page, "third")
    page.keyboard.press("1")
    expect(card(page, "Nothing to review")).to_be_visible()
    stored = server.client.get("/outcomes").json()["outcomes"]
    found = [(each["class"], each["note"]) for each in stored]
    assert found == [(BURN, "1 ring"), (BURN, None), ("w1", None)]

    page.goto(f"{server.url}/#/review/1")
    expect(card(page, "first")).to_contain_text("Note: 1 ring")
    go(page, "Now")
    alarm = page.get_by_role("alert").filter(has_text="A new class was found")
    expect(alarm).to_contain_text(f"2 parts of the class “{BURN}”")
