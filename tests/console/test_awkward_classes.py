"""26 classes, of which one is markup, on a tablet."""

import pytest
from playwright.sync_api import expect

from demur.model.bundle.storage import save_bundle
from demur.training.fitting import FitOptions, fit_model
from tests.console.pages import button, card, fits_the_window, go, ready_part
from tests.tables.generated import scored_parts

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
CLASSES = ("<script>", *(f"surface defect {number}" for number in range(24)), "ok")


@pytest.fixture
def table():
    return scored_parts(4000, classes=CLASSES)[0]


def test_every_page_shows_them_as_text_and_fits_a_tablet(serve, visit, table, tmp_path):
    save_bundle(fit_model(table, "label", FitOptions(scores=True)), tmp_path / "model")
    server = serve(tmp_path / "model")
    limit = {"name": MARKUP, "rate": "error", "class": "<script>", "max": 0.3}
    policy = {"constraints": [limit], "audit": 1, "note": MARKUP}
    server.client.put("/constraints", json=policy).raise_for_status()
    for ref, row in zip((MARKUP, "second"), table[list(CLASSES)].to_dict("records"), strict=False):
        server.client.post("/predict", json={"features": row, "ref": ref}).raise_for_status()
    page = visit(server, viewport={"width": 768, "height": 1024}, has_touch=True)

    def check(region, words):
        expect(card(page, region)).to_contain_text(words)
        assert fits_the_window(page)
        assert page.locator("main script, main img").count() == 0

    check("Active limits", "rows of class <script>")
    check("Latest decisions", MARKUP)
    go(page, "Change limits")
    page.locator("summary", has_text="Among").tap()
    expect(page.get_by_role("group", name="Among").get_by_role("checkbox")).to_have_count(26)
    check("What it would cost", "rows of class <script>")
    go(page, "History")
    check("Revisions", MARKUP)

    go(page, "Review")
    choices = page.get_by_role("group", name="True class").get_by_role("button")
    expect(choices).to_have_count(26)
    check(MARKUP, "<script>")
    keys = choices.evaluate_all("all => all.map((each) => each.ariaKeyShortcuts)")
    assert len(set(keys)) == 26
    button(ready_part(page, MARKUP), "<script>").tap()
    ready_part(page, "second")
    page.keyboard.press(keys[-1])
    expect(card(page, "Nothing to review")).to_be_visible()
    recorded = [each["class"] for each in server.client.get("/outcomes").json()["outcomes"]]
    assert recorded == ["<script>", server.client.get("/model").json()["classes"][-1]]

    go(page, "Model")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("<script>")
    check("Report", "Download")
