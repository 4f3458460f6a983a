import re
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.console.pages import button, card, fits_the_window, go
from tests.inspection import inspect, parts, send
from tests.lines import limits
from tests.servers import wait_until

pytestmark = pytest.mark.slow

ESCAPES = {"name": "<b>wrong</b>", "rate": "error", "max": 0.05, "guarantee": "running"}
REVIEW = "At most 60% of all rows"


def test_a_limit_screens_and_comes_back_and_so_does_the_certificate_beside_it(serve, visit):
    server, seeds = serve(), count()
    client = server.client
    policy = {"constraints": [ESCAPES, {"rate": "review", "max": 0.6}], "audit": 1}
    client.put("/constraints", json=policy).raise_for_status()

    def run_until(state, **drift):
        def has_come():
            inspect(client, parts(20, seed=next(seeds), **drift))
            return client.get("/budget?wait=30").json()["limits"][0]["state"] == state

        wait_until(has_come)

    page = visit(server, viewport={"width": 390, "height": 800})
    running = page.get_by_role("article", name=ESCAPES["name"])
    certified = page.get_by_role("heading", name=REVIEW)
    [account] = client.get("/budget").json()["limits"]
    expect(running).to_contain_text("Normal: the line is within its budget")
    expect(running).to_contain_text(f"allowance of {account['allowance']:.0f} faults")
    expect(certified).to_contain_text("with 95% confidence")

    run_until("screening", mislabelled=0.9)
    expect(running).to_contain_text(re.compile("Screening: the budget is spent.*Debt"))
    expect(running.get_by_role("img")).to_have_accessible_name(re.compile("normal.*screening$"))
    alarm = page.get_by_role("alert").filter(has_text="spent its budget")
    expect(alarm).to_contain_text(f"screening for “{ESCAPES['name']}”")
    expect(certified).to_contain_text("no promise")
    assert fits_the_window(page)
    go(page, "History")
    expect(
        page.get_by_role("listitem", include_hidden=True).filter(has_text=REVIEW)
    ).to_contain_text("no promise")

    run_until("normal")
    go(page, "Now")
    expect(running.get_by_role("img")).to_have_accessible_name(re.compile("screening.*normal$"))
    expect(alarm).to_have_count(0)
    expect(certified).to_contain_text("with 95% confidence")


def test_review_says_that_a_part_was_screened_and_a_dropped_limit_leaves_its_debt(serve, visit):
    server = serve()
    client = server.client
    client.put("/constraints", json={"constraints": [ESCAPES], "audit": 0.5}).raise_for_status()
    inspect(client, parts(400, seed=0, mislabelled=0.9))
    assert client.get("/budget?wait=30").json()["limits"][0]["state"] == "screening"
    decisions = send(client, parts(60, seed=1))
    held = next(each for each in decisions if each["reason"] == "screening" and not each["audit"])
    page = visit(server, f"review/{held['id']}")
    expect(card(page, f"Decision {held['id']}")).to_contain_text("because the line is screening")

    client.put("/constraints", json=limits(0.1)).raise_for_status()
    go(page, "Now")
    expect(card(page, "Active limits")).to_contain_text(re.compile(r"left a debt of \d+ faults"))


def test_a_running_limit_is_picked_by_its_purpose_and_shows_its_allowance(serve, visit):
    server = serve()
    page = visit(server, "limits", expected=[422])
    button(page, "Add a limit").click()
    page.get_by_label("Guarantee").select_option(label="Running: for a drifting line")
    preview = card(page, "What it would cost")
    allowances = preview.get_by_role("group", name="Allowances")
    allowances.get_by_label("Drawn for audit").fill("0")
    expect(preview.get_by_role("alert")).to_contain_text("counts faults by audits")

    allowances.get_by_label("Drawn for audit").fill("25")
    button(page, "Apply").click()
    expect(card(page, "Apply")).to_contain_text("Revision 2 is active")
    revision = server.client.get("/constraints").json()
    [stated] = revision["result"]["constraints"]
    assert (stated["guarantee"], revision["policy"]["audit"]) == ("running", 0.25)
    expect(allowances).to_contain_text(
        f"allowance of {stated['allowance']:.0f} faults. After {stated['allowance_parts']:,} parts"
    )
    expect(button(page, "Run the certificate")).to_have_count(0)


def test_a_statement_is_opened_and_saved(serve, visit):
    server = serve()
    server.client.put("/constraints", json=limits(0.3, audit=1)).raise_for_status()
    inspect(server.client, parts(321, seed=0))
    page = visit(server, "history", expected=[422])
    statement = card(page, "Statement")
    statement.get_by_label("Period").select_option(label="Between two times")
    statement.get_by_label("From").fill("2021-03-01T00:00")
    statement.get_by_label("Until").fill("2020-03-01T00:00")
    button(statement, "Write the statement").click()
    expect(statement.get_by_role("alert")).to_contain_text("There is no statement")

    statement.get_by_label("Period").select_option(label="The last 24 hours")
    button(statement, "Write the statement").click()
    with page.expect_download() as saved:
        statement.get_by_role("link", name="Download").click()
    assert "At most 30%" in saved.value.path().read_text()
    with page.expect_popup() as opened:
        faults = []
        page.context.on("console", lambda message: faults.append(message.text))
        statement.get_by_role("link", name="Open").click()
    expect(opened.value.locator("body")).to_contain_text("321")
    assert not faults  # Such as a style that the console's own policy forbids.
