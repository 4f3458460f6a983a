"""What the service says and does once the line's audits show a limit broken."""

from demur.service.log.replay import Replayer
from tests.api.contract import checked
from tests.inspection import audit_all, inspect, parts, report, send
from tests.lines import limits


def break_the_limit(client, **policy):
    audit_all(client, **policy)
    inspect(client, parts(400, seed=1, mislabelled=0.3))
    assert client.get("/monitor").json()["status"] == "alarm"


def flags(document):
    return [each["contradicted"] for each in document["result"]["constraints"]]


def test_each_decision_warns_of_an_open_alarm_on_every_worker(client, connect, database):
    other = connect()
    break_the_limit(client)
    client.put("/constraints", json=limits(0.1, audit=0))
    during = send(other, parts(20, seed=2))
    assert all("Alarm 1 is open" in each["warnings"][0] for each in during)
    assert not all(each["hold"] for each in during)
    client.post("/alarms/1/acknowledge")
    assert not any(each["warnings"] for each in send(other, parts(20, seed=2)))
    replay = Replayer(database).replay(during[0]["id"])
    assert replay.again["warnings"] == replay.logged["warnings"] == during[0]["warnings"]


def test_a_hold_outlasts_revisions_and_ends_with_the_acknowledgement(client, connect):
    other = connect()
    break_the_limit(client, on_alarm="hold")
    for policy in (limits(0.1, audit=0, on_alarm="hold"), limits(0.2, audit=0)):
        client.put("/constraints", json=policy).raise_for_status()
        assert all(each["hold"] and each["audit"] for each in send(other, parts(20, seed=2)))
    assert checked(other, other.get("/monitor"))["holding"]
    client.post("/alarms/1/acknowledge")
    assert not any(each["audit"] for each in send(other, parts(20, seed=2)))
    assert not other.get("/monitor").json()["holding"]


def test_a_hold_can_begin_after_the_alarm_and_not_without_one(client):
    holding = limits(0.1, audit=0, on_alarm="hold")
    client.put("/constraints", json=holding)
    assert not any(each["audit"] for each in send(client, parts(20, seed=2)))
    break_the_limit(client)
    client.put("/constraints", json=holding)
    assert all(each["audit"] for each in send(client, parts(20, seed=2)))


def test_a_rule_that_the_audits_contradict_is_accepted_and_marked(client, connect):
    assert flags(audit_all(client)) == [False]
    inspect(client, parts(400, seed=1, mislabelled=0.3))
    active = checked(client, client.get("/constraints"))
    assert flags(active) == [True] and "contradict" in active["notices"][0]
    client.get("/monitor")
    client.post("/alarms/1/acknowledge").raise_for_status()
    other, renamed = connect(), {"constraints": [{"rate": "error", "max": 0.1, "name": "new"}]}
    for response in (
        other.post("/constraints/preview?certify=false", json=limits(0.1)),
        other.post("/constraints/preview", json=limits(0.1)),
        other.put("/constraints", json=renamed),
        other.post("/constraints/2/restore"),
        other.get("/constraints"),
    ):
        assert flags(response.json()) == [True]
        assert "contradict" in response.json()["result"]["warnings"][0]
    assert flags(other.post("/constraints/preview", json=limits(0.6)).json()) == [False]
    inspect(client, parts(2000, seed=3))
    assert flags(client.get("/constraints").json()) == [False]


def test_a_limit_on_review_is_contradicted_with_no_outcome(client):
    review = {"constraints": [{"rate": "review", "max": 0.1}]}
    send(client, parts(300, seed=1))
    assert flags(client.put("/constraints", json=review).json()) == [False]
    send(client, parts(300, seed=1, shift=50))
    assert flags(client.put("/constraints", json=review).json()) == [True]


def test_one_awaited_audit_hides_no_breach_and_is_named(client):
    audit_all(client)
    inspect(client, parts(1500, seed=2))
    assert client.get("/monitor").json()["status"] == "ok"
    lost = client.post("/predict", json={"features": [0, 0], "ref": "P-7"}).json()
    report(client, send(client, parts(400, seed=1, mislabelled=0.3)))
    seen = checked(client, client.get("/monitor"))
    assert (seen["status"], seen["alarms"][0]["name"]) == ("alarm", "error")
    awaited = [seen["audits"][name] for name in ("awaited", "awaited_ref", "awaited_at")]
    assert awaited == [lost["id"], "P-7", lost["at"]]


def test_awaited_audits_raise_no_alarm_by_themselves(client):
    audit_all(client)
    decisions = send(client, parts(1500, seed=2))
    report(client, [each for each in decisions if each["truth"] not in each["classes"]])
    assert client.get("/monitor").json()["alarms"] == []
