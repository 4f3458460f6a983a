"""Each write is made once, changes only what was edited, and fails aloud."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from demur.ledger.engine.database import Database
from demur.service.keys import create_key, revoke_key
from tests.console.pages import button, card, go, queue_of, ready_part, slow
from tests.servers import wait_until

pytestmark = pytest.mark.slow


def put(server, audit=0.02, **maxima):
    constraints = [{"rate": rate, "max": most} for rate, most in maxima.items()]
    policy = {"constraints": constraints, "audit": audit, "retest": "allow"}
    server.client.put("/constraints", json=policy | {"guarantee": "estimated"}).raise_for_status()


def test_keep_my_draft_changes_only_what_was_edited_and_is_applied_once(serve, visit):
    server = serve()
    put(server, error=0.1, review=0.6, reject=0.5, subset=0.5)
    page = visit(server, "limits")
    page.get_by_label("At most").first.fill("12")
    button(page, "Remove limit 4").click()
    put(server, 0.05, error=0.1, review=0.7, subset=0.5, workload=0.9)
    button(page, "Keep my draft").click()
    removed = card(page, "What it would cost").get_by_role("row", name="Removed")
    expect(removed).to_have_text([re.compile("subset")])
    expect(card(page, "Apply").get_by_role("definition")).to_have_count(2)
    button(page, "Apply").click()
    expect(card(page, "Apply")).to_contain_text("Revision 4 is active")
    expect(button(page, "Apply")).to_be_disabled()
    policy = server.client.get("/constraints").json()["policy"]
    found = {each["rate"]: each["max"] for each in policy["constraints"]}
    assert found == {"error": 0.12, "review": 0.7, "workload": 0.9}
    assert (policy["audit"], policy["retest"]) == (0.05, "allow")
    assert "priced" not in policy["costs"]

    page.get_by_label("At most").first.fill("13")
    page.get_by_label("When").select_option(label="At a set time")
    page.get_by_label("Time, on this device's clock").fill("2999-03-02T22:00")
    with slow(page, "**/schedule?*"):
        button(page, "Schedule").click()
        expect(page.get_by_label("At most").first).to_have_value("12")
        expect(button(page, "Schedule")).to_be_disabled()


def test_a_double_click_closes_one_alarm(serve, visit):
    server = queue_of(serve, "P-1", "P-2")
    found = [{"id": 1, "class": "burn"}, {"id": 2, "class": "void"}]
    server.client.post("/outcomes", json={"outcomes": [o | {"new_class": True} for o in found]})
    page = visit(server)
    alarms = button(page, "Acknowledge")
    expect(alarms).to_have_count(2)
    alarms.first.click()
    expect(alarms).to_have_count(1)
    alarms.hover()
    expect(alarms).to_be_enabled()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    go(page, "Review")
    expect(card(page, "Nothing to review")).to_be_visible()
    assert len(server.client.get("/alarms?open=true").json()["alarms"]) == 1


def test_a_class_that_fails_after_its_page_has_gone_is_reported(serve, visit):
    server = queue_of(serve, "P-1")
    with closing(Database(server.db)) as database:
        key = create_key(database, "bench", "review")
        create_key(database, "other", "review")
        wait_until(lambda: server.client.get("/whoami").status_code == 401)
        page = visit(server, "review", expected=[401, 412])
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        signed = {"Authorization": f"Bearer {key}"}

        with slow(page, "**/outcomes"):
            button(ready_part(page, "P-1"), "w2").click()
            go(page, "Now")
            first = {"outcomes": [{"id": 1, "class": "w1"}]}
            server.client.post("/outcomes", json=first, headers=signed).raise_for_status()
        expect(page.get_by_role("alert")).to_contain_text("The class w2 of P-1 was not saved")
        button(page, "Close").click()

        page.goto(f"{server.url}/#/review/1")
        with slow(page, "**/outcomes"):
            button(ready_part(page, "P-1"), "w3").click()
            revoke_key(database, "bench")
            wait_until(lambda: server.client.get("/whoami", headers=signed).status_code == 401)
    expect(page.get_by_label("API key")).to_be_visible()
    expect(page.get_by_text("The class w3 of P-1 was not saved")).to_be_visible()


def test_every_scheduled_change_keeps_the_newer_limit(serve, visit):
    server = serve()
    put(server, error=0.1, review=0.5)
    page = visit(server, "limits")
    page.get_by_label("When").select_option(label="At a set time")
    for number in (1, 2):
        page.get_by_label("At most").last.fill(f"6{number}")
        page.get_by_label("Time, on this device's clock").fill(f"2999-03-0{number}T22:00")
        button(page, "Schedule").click()
        expect(page.get_by_role("article", name=f"Change {number}")).to_be_visible()
    put(server, error=0.08, review=0.5)
    expect(card(page, "Scheduled").get_by_text("keep the newer “Wrong answers”")).to_have_count(2)
    expect(card(page, "Scheduled")).not_to_contain_text("Wrong answers: at most")


def test_a_line_with_no_policy_says_that_it_holds_and_takes_an_empty_one(serve, visit):
    server = serve()
    for x1 in (0.1, 0.2):
        server.client.post("/predict", json={"features": [x1, 0], "ref": "P-1"})
    page = visit(server)
    expect(card(page, "Active limits")).to_contain_text("Every part is held")
    page.goto(f"{server.url}/#/review/2")
    expect(card(page, "P-1")).to_contain_text("because this ref did not ship before")
    go(page, "Change limits")
    expect(card(page, "Apply")).to_contain_text("Every part is held until a policy is applied")
    card(page, "Apply").get_by_role("button").click()
    expect(card(page, "Apply")).to_contain_text("Revision 2 is active")
    active = server.client.get("/constraints").json()
    assert active["stated"] and "priced" not in active["policy"]["costs"]
