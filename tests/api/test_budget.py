"""Running limits over HTTP: the line tightens, screens and comes back, and no debt is lost."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest
import sqlalchemy as sa

from demur.ledger.engine.database import Database
from demur.ledger.log.pruning import prune_through
from demur.ledger.schema import steps
from demur.rules.running.charges import STAKE, charge
from demur.service.active import Snapshot
from demur.service.budget.bookkeeper import Bookkeeper
from demur.service.log.replay import Replayer
from demur.service.predict.decider import Decider
from tests.api.contract import checked
from tests.inspection import error_of, inspect, is_wrong, parts, report, send
from tests.lines import limits

ERROR = {"rate": "error", "max": 0.05}


def start(client, *constraints, audit=0.5, **more):
    policy = {"constraints": constraints or [ERROR], "guarantee": "running", "audit": audit}
    response = client.put("/constraints", json=policy | more)
    assert response.status_code == 200, response.text
    return checked(client, response)


def budget(client):
    document = checked(client, client.get("/budget?wait=30"))
    assert document["settled"]
    return document


def account(client):
    return budget(client)["limits"][0]


def run(client, batches, seed, size=40, **drift):
    """Each batch is inspected and acted on before the next. Gives the decisions and the states."""
    decisions, states = [], []
    for batch in range(batches):
        decisions += inspect(client, parts(size, seed=1000 * seed + batch, **drift))
        states.append(account(client)["state"])
    return decisions, states


def budget_alarms(client):
    return [each for each in client.get("/alarms").json()["alarms"] if each["kind"] == "budget"]


def test_a_line_with_no_running_limit_has_no_accounts(client):
    assert budget(client)["limits"] == []
    assert checked(client, client.get("/budget/history")) == {"limits": []}


def test_a_line_that_turns_wrong_screens_and_keeps_its_limit(client, database, caplog):
    revision = start(client)
    decisions, states = run(client, 25, seed=1, mislabelled=0.9)
    assert "screening" in states
    standing = budget(client)
    slack = standing["limits"][0]["allowance"] + standing["most_in_flight"]
    assert error_of(decisions) <= 0.05 + slack / len(decisions) < 0.2
    screened = [each for each in decisions if each["reason"] == "screening"]
    assert screened and all(each["hold"] for each in screened)
    [alarm] = budget_alarms(client)
    assert alarm["name"] == "error" and alarm["acknowledged_at"] is None
    assert [
        each.alarm for each in caplog.records if each.msg == "alarm" and each.kind == "budget"
    ] == [alarm["id"]]
    assert checked(client, client.get("/monitor"))["status"] == "alarm"
    assert 'demur_budget_balance{constraint="error"} -' in client.get("/metrics").text

    replayer = Replayer(database)
    assert not any(replayer.replay(each["id"]).differences for each in decisions[::20])
    assert len({each["step"] for each in decisions}) > 1
    etag = {"If-Match": f'"{revision["revision"]}"'}
    assert client.put("/constraints", json=limits(0.2), headers=etag).status_code == 200


@pytest.mark.parametrize(
    "limit",
    [
        ERROR,
        {"rate": "label_error", "max": 0.05},
        {"rate": "confusion", "class": "w1", "as": "w3", "max": 0.02},
        {"rate": "error", "class": "w2", "max": 0.05},
        {"terms": [{"rate": "error", "weight": 2}, {"rate": "subset", "weight": 0.1}], "max": 0.1},
    ],
    ids=lambda limit: str(limit.get("rate", "terms")),
)
def test_a_healthy_line_comes_back_by_itself(client, limit):
    start(client, limit, audit=1.0)
    run(client, 1, seed=1, size=150, mislabelled=1.0)
    assert account(client)["state"] == "screening"
    for seed in range(2, 30):
        if run(client, 1, seed, size=400)[1] == ["normal"]:
            break
    assert account(client)["state"] == "normal"
    assert [each["acknowledged_by"] for each in budget_alarms(client)] == ["demur"]
    points = checked(client, client.get("/budget/history"))["limits"][0]["points"]
    assert "screening" in {each["state"] for each in points} and points[-1]["state"] == "normal"


def test_debt_that_screening_cannot_repay_joins_the_allowance(client):
    start(client, {"rate": "label_error", "max": 0.1}, audit=1.0)
    first = account(client)["allowance"]
    run(client, 1, seed=1, size=100, mislabelled=1.0)
    debt = -account(client)["balance"]
    assert set(run(client, 3, seed=2, size=200, mislabelled=0.5)[1]) == {"screening"}
    assert run(client, 3, seed=3, size=300)[1][-1] != "screening"
    assert account(client)["allowance"] == pytest.approx(first + debt)


@pytest.mark.parametrize("deadline", [{"audit_hours": 0}, {"audit_parts": 50}])
def test_silent_inspectors_make_the_line_screen_until_they_answer(connect, deadline):
    client = connect(**deadline)
    start(client)
    decisions = send(client, parts(200, seed=1))
    assert account(client)["state"] == "screening"
    report(client, decisions)
    assert account(client)["state"] != "screening"


def test_inspectors_who_answer_only_the_easy_parts_clear_nothing(connect, monkeypatch):
    # A healthy line near its limit tightens now and then, by the luck of its audits.
    monkeypatch.setattr("demur.service.line.Decider", partial(Decider, audit_seed=0))
    client = connect(audit_parts=100)
    start(client, {"rate": "label_error", "max": 0.1})
    for seed in range(8):
        decisions = send(client, parts(200, seed, mislabelled=0.4))
        likeliest = [
            max(each["probabilities"], key=each["probabilities"].get) for each in decisions
        ]
        pairs = zip(decisions, likeliest, strict=True)
        report(client, [each for each, name in pairs if name == each["truth"]])
        limit = account(client)
    assert (limit["state"], limit["forgiven"]) == ("screening", 0)
    assert limit["rate"] > 0.2 and f"answered: {limit['overdue']}." in limit["status"]
    assert run(client, 2, seed=9, size=300)[1][-1] == "normal"


def test_outcomes_of_the_audits_alone_can_clear_a_line(client):
    start(client, {"rate": "label_error", "max": 0.1})
    run(client, 1, seed=1, size=100, mislabelled=1.0)
    assert account(client)["state"] == "screening"
    report(client, [each for each in send(client, parts(900, seed=2)) if each["audit"]])
    assert account(client)["state"] == "normal"


def test_awaited_audits_earn_nothing_and_hide_no_find(client):
    start(client)
    send(client, parts(500, seed=1))
    settled = 500 - budget(client)["in_flight"]
    assert settled < 30 and account(client)["balance"] == pytest.approx(0.05 * settled)
    inspect(client, parts(200, seed=2, mislabelled=1.0))
    assert account(client)["state"] == "screening"


def test_a_correction_is_posted_once_whichever_worker_sees_it(client, connect):
    other = connect()
    start(client)
    decisions = send(client, parts(60, seed=1))
    report(client, [each for each in decisions if each["hold"]])
    before = account(other)
    right = next(each for each in decisions if each["audit"] and each["label"] == each["truth"])
    wrong = right | {"truth": "w1" if right["truth"] != "w1" else "w2"}
    for sender in (client, other):
        report(sender, [wrong])
    assert account(other)["faults"] == pytest.approx(before["faults"] + 2)
    report(other, [right])
    assert account(connect())["excess_bound"] == pytest.approx(before["excess_bound"])


def test_an_outcome_that_was_not_drawn_for_audit_costs_nothing(client):
    start(client, audit=0.2)
    decisions = inspect(client, parts(60, seed=1))
    before = account(client)
    others = [each for each in decisions if each["label"] == "w1" and not each["audit"]]
    report(client, [each | {"truth": "w2"} for each in others])
    after = account(client)
    assert (after["balance"], after["state"]) == (before["balance"], before["state"])
    assert after["faults"] >= after["found"] > before["found"]


def test_each_audit_is_charged_by_its_own_probability(client, monkeypatch):
    start(client, audit=0.2)
    margin = account(client)["excess_bound"]
    monkeypatch.setattr(Snapshot, "audit", np.tile([0.2, 0.6, 1.0], 100))
    decisions = send(client, parts(300, seed=1, mislabelled=0.2))
    audits = report(client, [each for each in decisions if each["audit"]])
    chances = np.array([each["audit_probability"] for each in audits if is_wrong(each)])
    assert len(set(chances)) > 1
    limit, charged = account(client), charge(np.ones(1), chances, STAKE * 0.2).sum()
    assert limit["faults"] == pytest.approx((1 / chances).sum())
    assert limit["excess_bound"] - margin == pytest.approx(charged - 0.05 * 300)


def test_no_edit_wipes_a_debt(client):
    start(client)
    run(client, 1, seed=1, size=150, mislabelled=1.0)
    debt = account(client)["balance"]
    renamed = start(client, {"rate": "error", "max": 0.08, "name": "wrong"})
    assert "takes over a debt" in renamed["result"]["warnings"][0]
    assert (account(client)["state"], account(client)["balance"]) == ("screening", debt)

    for certify in (True, False):
        preview = client.post(f"/constraints/preview?certify={certify}", json=limits(0.1))
        assert "unpaid" in preview.json()["result"]["warnings"][0]
    dropped = client.put("/constraints", json=limits(0.1)).json()
    assert "unpaid" in dropped["result"]["warnings"][0]
    assert [each["balance"] for each in budget(client)["closed"]] == [debt]
    assert f"demur_budget_closed_debt {-debt}" in client.get("/metrics").text
    assert not any(each["reason"] == "screening" for each in send(client, parts(50, seed=2)))
    client.post(f"/constraints/{renamed['revision']}/restore").raise_for_status()
    assert (account(client)["state"], account(client)["balance"]) == ("screening", debt)


def test_a_debt_that_a_lower_audit_share_dwarfs_is_still_stated(client):
    start(client, audit=1.0)
    run(client, 1, seed=1, size=60, mislabelled=1.0)
    warning = start(client, audit=0.01)["result"]["warnings"][0]
    limit = account(client)
    assert f"debt of {-limit['balance']:.0f} faults, which does not move" in warning
    assert limit["state"] == "normal" and limit["balance"] < -18


def test_a_pass_that_a_put_overtakes_stores_nothing(client, database, monkeypatch):
    start(client)
    late, post = Bookkeeper(database), Bookkeeper._posted
    decisions = send(client, parts(60, seed=1, mislabelled=0.5))
    report(client, [each for each in decisions if each["hold"]])  # Others could raise the floor.

    def overtaken(*arguments):
        posted = post(late, *arguments)
        start(client, ERROR, {"rate": "label_error", "max": 0.1})
        return posted

    monkeypatch.setattr(late, "_posted", overtaken)
    monkeypatch.setattr(late, "_is_late", lambda *_: True)  # So that it makes a pass in any case.
    assert late.post() is None
    error, added = budget(client)["limits"]
    assert error["faults"] == 2 * sum(each["audit"] and is_wrong(each) for each in decisions)
    assert (error["parts"], added["parts"]) == (60, 0)


def test_a_much_lower_audit_share_adds_to_the_allowance(client):
    first = start(client, audit=0.5)["result"]["constraints"][0]["allowance"]
    assert start(client, audit=0.4)["result"]["constraints"][0]["allowance"] < 1.5 * first
    lowered = start(client, audit=0.05)["result"]["constraints"][0]["allowance"]
    assert lowered == account(client)["allowance"] > 10 * first


def test_pruning_keeps_what_an_account_still_needs(client, database_url):
    start(client)
    inspect(client, parts(50, seed=1, mislabelled=0.2))
    awaited = send(client, parts(50, seed=2, mislabelled=0.2))
    first = next(each["id"] for each in awaited if each["audit"] and not each["rejected"])
    before = account(client)
    with closing(Database(database_url)) as database:
        assert prune_through(database, 100) == first - 1
    assert account(client) == before
    report(client, [each for each in awaited if each["id"] >= first])
    assert account(client)["parts"] == 100


def test_pruning_deletes_the_steps_that_no_decision_names(client, database):
    decisions = []
    for seed in range(4):
        start(client)
        decisions += run(client, 1, seed, size=10)[0]
    assert prune_through(database, 25) == 25
    with database.read() as connection:
        assert connection.scalar(sa.func.min(steps.c.id)) == decisions[25]["step"] > 1
    assert not any(Replayer(database).replay(each["id"]).differences for each in decisions[25:])


def test_a_limit_on_people_gives_way_to_one_on_faults(client):
    start(client, ERROR, {"rate": "review", "max": 0.4})
    run(client, 12, seed=1, mislabelled=0.9)
    error, review = budget(client)["limits"]
    assert error["state"] != "normal" and review["gave_way"] and review["forgiven"] > 0
    assert {each["name"] for each in budget_alarms(client)} == {"error", "review"}


def test_a_running_limit_on_people_answers_more_when_parts_get_harder(client):
    review, costs = {"rate": "review", "max": 0.1}, {"reject": 0.1}
    start(client, review, costs=costs, guarantee="estimated")
    table = parts(1000, seed=1)
    hard = table[[each["decision"] != "label" for each in send(client, table)]][:60]
    start(client, review, costs=costs)
    shares = []
    for _ in range(10):
        shares.append(sum(each["decision"] != "label" for each in send(client, hard)) / len(hard))
        state = account(client)["state"]
    assert shares[0] > 0.5 and shares[-1] < 0.3 and state == "tightened"


def test_a_move_suspends_only_the_certificates_that_it_could_break(client, connect):
    escapes = {"rate": "confusion", "class": "w1", "as": "w2", "max": 0.2}
    review = {"rate": "review", "max": 0.6}
    running = ERROR | {"guarantee": "running"}
    start(client, running, escapes, review, guarantee="certified")
    probe = parts(300, seed=9)
    solved = inspect(client, probe)
    while account(client)["state"] == "normal":
        inspect(client, parts(5, seed=budget(client)["limits"][0]["parts"], mislabelled=1.0))
    active = checked(client, connect().get("/constraints"))
    shown = [(each["guarantee"], each["bound"] is None) for each in active["result"]["constraints"]]
    assert shown == [("running", True), ("certified", False), ("estimated", True)]
    assert "no test stands behind review" in active["notices"][-1]

    again = start(client, running, escapes, review, guarantee="certified")["result"]
    assert "no test stands behind review" in again["warnings"][1]
    listed = client.get("/constraints/history").json()["revisions"][-1]["result"]
    for shown in (again, listed, client.get("/monitor").json()):
        kinds = [each["guarantee"] for each in shown["constraints"]]
        assert kinds == ["running", "certified", "estimated"]

    moved = send(client, probe)
    changed = [
        new for old, new in zip(solved, moved, strict=True) if new["classes"] != old["classes"]
    ]
    assert changed and all(each["rejected"] for each in changed)
