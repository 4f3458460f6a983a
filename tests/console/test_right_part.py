"""A class is stored only for the part that the inspector meant and saw."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.pages import button, card, outcomes, queue_of, ready_part, scan, sign, slow

pytestmark = pytest.mark.slow

LOOK_UP = re.compile(r"decisions\?.*ref=")


def says(page, words):
    expect(page.get_by_role("main")).to_contain_text(words)


def test_the_part_on_show_takes_no_class_after_another_was_scanned(serve, visit):
    server = queue_of(serve, "P-1", "P-2", "P-3")
    page = visit(server, "review", expected=["ERR_FAILED"])
    ready_part(page, "P-1")
    for ref in ("X-8", "X-9"):
        scan(page, f"{ref}\t")
        says(page, f"“{ref}” is not in the log")
    page.keyboard.press("1")
    says(page, "w1 was not recorded")

    with slow(page, LOOK_UP):
        scan(page, "P-2\n")
        scan(page, "P-3\n")
        page.keyboard.press("2")
        says(page, "Looking for “P-3”… w2 was not recorded")
    ready_part(page, "P-3")
    page.route(LOOK_UP, lambda route: route.abort())
    scan(page, "P-2\n")
    button(page, "w3").click()
    says(page, "“P-2” could not be looked up. w3 was not recorded")
    assert outcomes(server) == []
    page.keyboard.press("Escape")
    button(ready_part(page, "P-3"), "w1").click()
    ready_part(page, "P-1")
    assert outcomes(server) == [("P-3", "w1")]


def test_the_left_arrow_goes_back_to_a_record_even_while_it_is_saved(serve, visit):
    server = queue_of(serve, "P-1", "P-2", "P-3")
    page = visit(server, "review")
    button(ready_part(page, "P-1"), "w1").click()
    ready_part(page, "P-2")
    page.keyboard.press("ArrowLeft")
    button(ready_part(page, "P-1"), "w2").click()
    ready_part(page, "P-2")
    with slow(page, "**/outcomes"):
        page.keyboard.press("1")
        says(page, "Saving…")
        page.keyboard.press("ArrowLeft")
    expect(card(page, "P-2")).to_contain_text("Its true class is w1")
    button(ready_part(page, "P-2"), "w3").click()
    ready_part(page, "P-3")
    with slow(page, "**/reviews/claim"):
        page.keyboard.press("ArrowRight")
        page.keyboard.press("2")
        says(page, "w2 came too soon")
    assert outcomes(server) == [("P-1", "w1"), ("P-1", "w2"), ("P-2", "w1"), ("P-2", "w3")]


def test_no_scanner_records_a_class_and_a_held_key_records_one(serve, visit):
    server = queue_of(serve, "P-1", "1231", "2-A3")
    page = visit(server, "review")
    ready_part(page, "P-1")
    scan(page, "3212\n", 250)  # Like none of the line's refs.
    says(page, "“3212” is not in the log")
    for ref, suffix, pace in (("2-A3", "\n", 75), ("1231", "\t", 150), ("2-A3", "", 500)):
        scan(page, ref + suffix, pace)
        ready_part(page, ref)
    assert outcomes(server) == []

    page.keyboard.down("3")
    ready_part(page, "P-1")
    page.keyboard.down("3")  # It repeats.
    page.keyboard.up("3")
    scan(page, "")
    assert outcomes(server) == [("2-A3", "w3")]

    page.reload()  # It forgets how slow the scanner is.
    ready_part(page, "P-1")
    scan(page, "3X-77\n", 400)  # Slower than a key waits, and like no ref.
    says(page, "it passed for a key, and P-1 got the class w3")


def test_a_scan_into_a_field_is_a_scan_and_typing_is_not(serve, visit):
    server = queue_of(serve, "P-1", "P-2", "P-3")
    page = visit(server, "review")
    ready_part(page, "P-1")
    note, name = page.get_by_label("Note, sent with"), page.get_by_label("Inspected by")
    sign(page, "Ann")
    name.focus()
    scan(page, "P-2\t", 150)
    ready_part(page, "P-2")
    expect(name).to_have_value("Ann")

    button(page, "Another class…").click()
    expect(page.get_by_label("Name of the new class")).to_be_focused()
    scan(page, "SN-4471\n", 75)
    says(page, "“SN-4471” is not in the log")
    page.keyboard.press("Escape")
    ready_part(page, "P-2")
    page.get_by_label("Name of the new class").focus()
    with slow(page, LOOK_UP):
        scan(page, "P-3\n", 200)
    ready_part(page, "P-3")

    note.focus()
    with slow(page, LOOK_UP):
        scan(page, "P-1", 75)
        button(page, "w1").click()
    ready_part(page, "P-1")
    note.focus()
    scan(page, "GAP OF 0.3 MM, as in P-2\n", 100)
    button(ready_part(page, "P-1"), "w2").click()
    ready_part(page, "P-2")
    [stored] = server.client.get("/outcomes").json()["outcomes"]
    assert [stored[each] for each in ("ref", "class", "by")] == ["P-1", "w2", "Ann"]
    assert stored["note"] == "GAP OF 0.3 MM, as in P-2"


def test_a_second_look_stays_blind_and_keeps_its_note(serve, visit):
    server = queue_of(serve, "P-1", "P-2", recheck=1.0)
    firsts = [{"id": number, "class": "w2", "by": "day"} for number in (1, 2)]
    server.client.post("/outcomes", json={"outcomes": firsts})
    page = visit(server, "review")

    def needs_no_outcome(ref):
        ready_part(page, ref)
        return "Its true class is" not in card(page, ref).inner_text()

    assert needs_no_outcome("P-1")
    page.keyboard.press("ArrowRight")
    assert needs_no_outcome("P-2")
    server.client.post("/reviews/claim", json={"by": "late", "id": 1})  # As after a lapse.
    page.keyboard.press("ArrowLeft")
    assert needs_no_outcome("P-1")
    with page.expect_response("**/reviews/claim"):
        sign(page, "night")
    page.reload()
    assert needs_no_outcome("P-1")
    page.get_by_label("Note, sent with").fill("A hairline.")
    button(page, "w1").click()
    assert needs_no_outcome("P-2")
    page.keyboard.press("ArrowLeft")
    assert needs_no_outcome("P-1")
    button(page, "w3").click()
    says(page, "Your second look at P-1 is recorded as w3")
    assert outcomes(server) == [("P-1", "w2"), ("P-2", "w2")]
    page.goto(f"{server.url}/#/review/1")
    expect(card(page, "P-1")).to_contain_text("Second look by night: w3 (A hairline.)")

    first = visit(server, "review/2")
    first.evaluate("sessionStorage.setItem('demur.inspector', 'Day')")
    first.reload()
    expect(card(first, "P-2")).to_contain_text("Its true class is w2")
