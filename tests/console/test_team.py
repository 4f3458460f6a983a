"""Two people at once, slow saves and lost answers."""

import re

import pytest
from playwright.sync_api import expect

from demur.client import Client
from demur.model.bundle.storage import save_bundle
from tests.console.pages import (
    button,
    card,
    fits_the_window,
    go,
    outcomes,
    queue_of,
    ready_part,
    sign,
)
from tests.drawn import plate, saved
from tests.inspection import audit_all, inspect, parts
from tests.lines import limits
from tests.plant import plant_parts

pytestmark = pytest.mark.slow

BOTH = {"constraints": [{"rate": "error", "max": 0.1}, {"rate": "review", "max": 0.5}]}


def test_two_inspectors_get_different_parts_and_a_clash_is_shown(serve, visit):
    server = queue_of(serve, "P-1", "P-2", "P-3")
    day = visit(server, "review")
    ready_part(day, "P-1")
    night = visit(server, "review", expected=[412])
    ready_part(night, "P-2")
    sign(day, "day")
    night.get_by_role("link", name="P-1").click()
    expect(card(night, "P-1")).to_contain_text("day is inspecting this part")
    button(ready_part(day, "P-1"), "w3").click()
    ready_part(day, "P-2")
    button(ready_part(night, "P-1"), "w1").click()
    expect(night.get_by_role("alert")).to_contain_text("day has just recorded P-1 as w3")
    assert outcomes(server) == [("P-1", "w3")]
    button(night, "Replace it with mine").click()
    ready_part(night, "P-3")
    assert outcomes(server) == [("P-1", "w3"), ("P-1", "w1")]


def test_a_second_inspection_is_blind(serve, visit):
    server = queue_of(serve, "P-1", recheck=1.0)
    server.client.post("/outcomes", json={"outcomes": [{"id": 1, "class": "w2", "by": "day"}]})
    page = visit(server, "review")
    expect(card(page, "P-1")).to_contain_text("Second inspection")
    expect(card(page, "P-1")).not_to_contain_text("Its true class is")
    button(ready_part(page, "P-1"), "w3").click()
    expect(card(page, "Nothing to review")).to_be_visible()
    page.reload()
    expect(card(page, "Agreement")).to_contain_text("P-1: w2 by day, w3 by")
    assert outcomes(server) == [("P-1", "w2")]


def test_a_scan_finds_its_part_and_a_hasty_key_is_refused_aloud(serve, visit):
    server = queue_of(serve, "P-1", "P-2", "Lot 2/7-b")
    page, held = visit(server, "review"), []
    button(ready_part(page, "P-1"), "w2").click()
    button(ready_part(page, "P-2"), "w1").focus()
    page.keyboard.type("LOT 2/7-B\n")
    ready_part(page, "Lot 2/7-b")

    page.route("**/outcomes", lambda route: held.append(route))
    page.keyboard.press("3")
    expect(page.get_by_role("main")).to_contain_text("Saving…")
    page.keyboard.press("1")
    expect(page.get_by_role("main")).to_contain_text("w1 came too soon, and was not recorded")
    page.keyboard.type("P-1\n")
    expect(card(page, "P-1")).to_be_visible()
    held[0].continue_()
    expect(page.get_by_role("main")).to_contain_text("Lot 2/7-b is recorded as w3")
    ready_part(page, "P-1")
    assert outcomes(server) == [("P-1", "w2"), ("Lot 2/7-b", "w3")]


def test_a_lost_answer_is_checked_and_an_edit_meanwhile_is_kept(serve, visit):
    server = serve()
    page = visit(server, "limits", expected=["ERR_FAILED"])
    button(page, "Add a limit").click()

    def lose(route):
        route.fetch()
        route.abort() if route.request.method == "PUT" else route.continue_()

    page.route("**/constraints", lose)
    button(page, "Certify and apply").click()
    expect(page.get_by_text("Checking whether it was saved")).to_be_visible()
    page.get_by_label("At most").fill("7")
    page.unroute_all(behavior="wait")
    expect(page.get_by_text("Checking whether it was saved")).to_have_count(0)
    expect(page.get_by_label("At most")).to_have_value("7")
    expect(page.get_by_text("while you were editing")).to_have_count(0)
    assert server.client.get("/constraints").json()["revision"] == 2


def schedule(page, at, **typed):
    for place, value in typed.items():
        page.get_by_label("At most").nth(("error", "review").index(place)).fill(value)
    page.get_by_label("When").select_option(label="At a set time")
    page.get_by_label("Time, on this device's clock").fill(at)
    button(page, "Certify and schedule").click()


def test_a_scheduled_change_keeps_a_colleague_s_newer_limit(serve, visit):
    server = serve()
    server.client.put("/constraints", json=BOTH).raise_for_status()
    one, other = (visit(server, "limits", timezone_id="Asia/Tokyo") for _ in range(2))
    schedule(one, "2999-03-02T22:00", review="60")
    expect(card(one, "Scheduled")).to_contain_text(
        "Parts sent to a person: at most 60%. It was 50%"
    )
    expect(one.get_by_label("At most").last).to_have_value("50")
    assert server.client.get("/schedule/1").json()["at"] == "2999-03-02T13:00:00.000Z"

    other.get_by_label("At most").first.fill("8")
    expect(card(other, "Apply")).to_contain_text("It will keep what you change now")
    button(other, "Certify and apply").click()
    expect(card(one, "Scheduled")).to_contain_text("It will keep the newer “Wrong answers”")

    schedule(other, "2999-03-02T22:00", review="70")
    expect(card(other, "Apply")).to_contain_text("Another change is scheduled for that minute")
    first, second = (one.get_by_role("article", name=f"Change {number}") for number in (1, 2))
    expect(first).to_contain_text("Will be dropped: another was scheduled for the same time")
    button(second, "Cancel").dblclick()
    expect(button(second, "Cancel")).to_be_visible()
    button(second, "Cancel").click()
    button(second, "Cancel this change").click()
    expect(card(other, "Apply")).not_to_contain_text("It is scheduled")
    go(other, "Now")
    expect(other.get_by_role("article", name="Change 2")).to_contain_text("Cancelled")


def test_a_time_is_taken_across_a_change_of_the_clocks(serve, visit):
    server = serve()
    server.client.put("/constraints", json=BOTH).raise_for_status()
    page = visit(server, "limits", timezone_id="Europe/Berlin")
    schedule(page, "2099-03-29T02:30", review="60")
    expect(card(page, "Apply")).to_contain_text("skipped when the clocks go forward")
    for number, day in enumerate((28, 29), 1):
        schedule(page, f"2099-03-{day}T06:00", review=f"{60 + number}")
        expect(page.get_by_role("article", name=f"Change {number}")).to_be_visible()
    times = [each["at"] for each in server.client.get("/schedule").json()["schedule"]]
    assert times == ["2099-03-28T05:00:00.000Z", "2099-03-29T04:00:00.000Z"]


def test_the_nearest_limits_of_a_recalibration_delete_nobody_s_limit(serve, visit):
    server = serve()
    audit_all(server.client, 0.01)
    inspect(server.client, parts(400, seed=0))
    page = visit(server, "model", expected=[409, 412])
    button(page, "Dry run").click()
    expect(card(page, "Recalibrate").get_by_role("alert")).to_contain_text(
        "400 audits are answered"
    )
    server.client.put("/constraints", json=BOTH).raise_for_status()
    button(page, "Use the nearest limits").click()
    expect(card(page, "Recalibrate")).to_contain_text("the line had changed meanwhile")


def test_each_press_gets_a_limit_and_the_worst_is_first(serve, visit, shared_fit, tmp_path):
    save_bundle(
        shared_fit(plant_parts(4000, 0), segments=("press",), keep_rows=True), tmp_path / "model"
    )
    server = serve(tmp_path / "model")
    server.client.put("/constraints", json=limits(0.05, audit=1.0))
    page = visit(server, "limits")
    page.get_by_label("For", exact=True).select_option(label="Each press")
    expect(card(page, "What it would cost")).to_contain_text("Where press is C, at most 5%")
    button(page, "Certify and apply").click()
    expect(card(page, "Apply")).to_contain_text("Revision 3 is active")
    inspect(server.client, plant_parts(600, 1, flipped="B"))
    go(page, "Now")
    expect(card(page, "Active limits").get_by_role("article")).to_contain_text(
        re.compile("press is B.*Over the limit")
    )
    expect(page.get_by_role("table", name="The other segments").get_by_role("row")).to_have_count(2)
    expect(page.get_by_role("alert").first).to_contain_text("Wrong answers, press B")


def test_a_picture_is_shown_with_its_heat_map_and_zooms(serve, visit, plates):
    server = serve(plates / "model")
    audit_all(server.client)
    with Client(server.url, trust_env=False) as client:
        client.predict_batch(None, ["P-1", "P-2"], images=[saved(plate(True, 7), "TIFF")] * 2)
    page = visit(server, "", viewport={"width": 390, "height": 800})
    with page.expect_request("**/decisions/2/image/view"):
        go(page, "Review")
    picture = page.get_by_role("img", name="The part")
    expect(picture).to_have_js_property("naturalWidth", 64)
    expect(page.get_by_role("img", name="A part of the class mark")).to_have_count(3)
    expect(page.get_by_role("img", name="Heat map")).to_have_count(0)  # It would tell an auditor.
    width = picture.bounding_box()["width"]
    button(page, "Zoom in").click()
    assert picture.bounding_box()["width"] == pytest.approx(1.6 * width) and fits_the_window(page)
    button(ready_part(page, "P-1"), "mark").click()
    page.get_by_role("link", name="Correct it").click()
    expect(page.get_by_role("img", name="Heat map")).to_be_visible()
