import re

import pytest
from playwright.sync_api import expect

from demur.model.bundle.storage import save_bundle
from demur.training.fitting import FitOptions, fit_model
from tests.console.pages import button, card, go
from tests.lines import limits
from tests.tables.generated import inspected_parts

pytestmark = pytest.mark.slow


def active(server):
    return server.client.get("/constraints").json()


def test_dragging_only_forecasts_and_applying_certifies(serve, visit):
    server = serve()
    server.client.put("/constraints", json=limits(0.1))
    page = visit(server, "limits")
    solves = []
    page.on("request", lambda each: each.method != "GET" and solves.append(each.url))
    preview, drawn = card(page, "What it would cost"), card(page, "Decision map").locator("canvas")
    workload = preview.get_by_role("row", name="Go to a person").get_by_role("cell").last
    expect(card(page, "Frontier").get_by_role("img")).to_be_visible()
    before = workload.inner_text(), drawn.evaluate("canvas => canvas.toDataURL()")

    for _ in range(9):
        page.get_by_role("slider").press("ArrowLeft")
    expect(preview).to_contain_text("At most 3% of all rows get a wrong answer")
    expect(preview).to_contain_text("Estimate from the tune rows")
    assert float(workload.inner_text()[:-1]) > float(before[0][:-1])
    while drawn.evaluate("canvas => canvas.toDataURL()") == before[1]:
        page.wait_for_event("requestfinished")
    assert solves and all(url.endswith(("certify=false", "/map")) for url in solves)

    button(page, "Run the certificate").click()
    expect(preview).to_contain_text("Checked on the certify rows")
    assert active(server)["revision"] == 2
    go(page, "Now")
    go(page, "Change limits")
    page.reload()  # The draft is still there.
    page.get_by_label("Note").fill("new supplier")
    page.get_by_label("Note").press("Enter")
    expect(card(page, "Apply")).to_contain_text("Revision 3 is active")
    policy = active(server)["policy"]
    assert (policy["constraints"][0]["max"], policy["note"]) == (0.03, "new supplier")

    limit = page.get_by_label("At most")
    for typed, taken in (("2,5", "2.5"), ("4%", "4"), ("150", "150")):
        limit.select_text()
        limit.press_sequentially(typed)
        limit.blur()
        expect(limit).to_have_value(taken)
    expect(page.get_by_text("Give a number from 0 to 100.")).to_be_visible()
    button(page, "Certify and apply").click()
    expect(card(page, "Apply").get_by_role("alert")).to_contain_text("“At most” cannot be “150”")
    assert active(server)["revision"] == 3


def test_escapes_are_built_from_menus_and_shown_both_ways(serve, visit, mixed_bundle_dir):
    server = serve(mixed_bundle_dir)
    page = visit(server, "limits")
    button(page, "Add a limit").click()
    page.get_by_label("At most").fill("8")
    page.get_by_label("Never offer to loosen it").check()
    page.get_by_label("What to limit").select_option(label="Escapes, as a share of defects")
    expect(page.get_by_label("Never offer to loosen it")).to_be_checked()
    page.locator("summary", has_text="Defects").click()
    expect(page.get_by_role("group", name="Defects").get_by_label("ok")).to_have_count(0)
    page.get_by_role("group", name="Defects").get_by_label("dent").uncheck()
    preview = card(page, "What it would cost")
    expect(preview).to_contain_text("At most 8% of rows of class crack are labelled ok")
    other = preview.get_by_role("row", name="of the parts passed as ok, those that are not")
    expect(other).to_contain_text(re.compile(r"\d%$"))
    expect(card(page, "Decision map")).to_have_count(0)
    button(page, "Certify and apply").click()
    expect(card(page, "Apply")).to_contain_text("Revision 2 is active")
    [stored] = active(server)["policy"]["constraints"]
    assert (stored["rate"], stored["class"], stored["as"]) == ("confusion", ["crack"], "ok")


def test_a_model_of_two_categories_has_a_map(serve, visit, tmp_path):
    table = inspected_parts()[["shift", "supplier", "label"]]
    save_bundle(fit_model(table, "label", FitOptions(members=2)), tmp_path / "model")
    page = visit(serve(tmp_path / "model"), "limits")
    drawn = card(page, "Decision map").get_by_role("img")
    expect(drawn).to_have_accessible_name(re.compile("shift and supplier"))


def test_a_refusal_is_explained_and_its_nearest_limits_are_accepted(serve, visit):
    server = serve()
    page = visit(server, "limits", expected=[409])
    button(page, "Add a limit").click()
    page.get_by_label("At most").fill("0.01")
    expect(card(page, "What it would cost").get_by_role("alert")).to_contain_text(
        re.compile("To show “Wrong answers” takes [\\d,]+ held-out parts")
    )
    button(page, "Certify and apply").click()
    apply = card(page, "Apply")
    expect(apply.get_by_role("alert")).to_contain_text("too little data")
    assert active(server)["revision"] == 1
    button(apply, "Use the nearest limits").click()
    expect(page.get_by_label("At most")).not_to_have_value("0.01")
    button(page, "Certify and apply").click()
    expect(apply).to_contain_text("Revision 2 is active")
    go(page, "History")
    expect(card(page, "Refused changes")).to_contain_text("To show “Wrong answers” takes")


def test_a_colleagues_change_is_caught(serve, visit):
    server = serve()
    page = visit(server, "limits", expected=[412])
    button(page, "Add a limit").click()
    server.client.put("/constraints", json=limits(0.2, note="night shift"))
    button(page, "Certify and apply").click()
    expect(card(page, "Apply")).to_contain_text("Nothing was applied")
    conflict = page.get_by_role("status").filter(has_text="while you were editing")
    expect(conflict).to_contain_text(re.compile("night shift.*Added.*at most 20%"))
    assert active(server)["revision"] == 2
    button(page, "Keep my draft").click()
    button(page, "Certify and apply").click()
    expect(card(page, "Apply")).to_contain_text("Revision 3 is active")
    assert active(server)["policy"]["constraints"][0]["max"] == 0.05


def test_the_history_shows_differences_and_restores(serve, visit):
    server = serve()
    for policy in (limits(0.1), limits(0.05, audit=0.1, note="new supplier")):
        server.client.put("/constraints", json=policy)
    page = visit(server, "history")
    latest = page.get_by_role("article", name="Revision 3")
    expect(latest).to_contain_text(re.compile("new supplier.*Tightened.*It was 10%.*2% → 10%"))
    expect(card(page, "Limits over time").get_by_role("img")).to_be_visible()
    expect(card(page, "Compare")).to_contain_text(re.compile("Added.*at most 5%"))
    button(page.get_by_role("article", name="Revision 2"), "Restore").click()
    assert active(server)["revision"] == 3
    page.get_by_label("Note").fill("Too much review.")
    button(page, "Replace revision 3 with the limits of 2").click()
    expect(page.get_by_role("article", name="Revision 4")).to_contain_text(
        re.compile("limits of revision 2. Too much review.*Loosened")
    )
    assert active(server)["cause"] == "restore"


def test_a_model_with_folds_gets_cross_validated_limits(serve, visit, folds_model, tmp_path):
    save_bundle(folds_model, tmp_path / "folds")
    server = serve(tmp_path / "folds")
    page = visit(server, "limits")
    button(page, "Add a limit").click()
    expect(page.get_by_label("Guarantee")).to_have_value("Cross-validated: for a small table")
    button(page, "Run the cross-validation").click()
    expect(card(page, "What it would cost")).to_contain_text("Checked out of fold")
    expect(page.locator("main")).not_to_contain_text(re.compile("certif", re.IGNORECASE))
    button(page, "Cross-validate and apply").click()
    expect(card(page, "Apply")).to_contain_text("Revision 2 is active")
    assert active(server)["result"]["constraints"][0]["guarantee"] == "cross-validated"
    go(page, "Now")
    expect(page.locator("main")).to_contain_text("cross-validated, with about 95% confidence")
