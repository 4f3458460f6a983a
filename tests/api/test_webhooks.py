"""Events reach a real receiver, from workers in this process and in others."""

import json
import threading
from contextlib import nullcontext
from datetime import timedelta
from functools import partial

import httpx
import pytest
from standardwebhooks import Webhook

from demur.errors import InvalidInput, Unreachable
from demur.ledger.control.alarms import raise_once
from demur.ledger.head import lock_head
from demur.ledger.log.pruning import prune_through
from demur.service.webhooks import delivery, events, failures, receivers, sending
from demur.service.webhooks.events import ORDER
from demur.service.webhooks.registry import (
    add_webhook,
    describe_webhooks,
    remove_webhook,
    try_webhook,
)
from tests.inspection import audit_all, inspect, parts, send
from tests.lines import limits
from tests.receivers import make_certificates, mosquitto, receiving, subscribed
from tests.servers import free_port, is_listening, running, wait_until


@pytest.fixture
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(failures, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(delivery, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(failures, "_LONGEST_REFUSED", 0.1)
    monkeypatch.setattr(sending, "_POLL_SECONDS", 0.03)


def of(events, kind):
    return [each["data"] for each in events if each["type"] == kind]


def open_alarms(client):
    return [
        each
        for each in client.get("/alarms?open=true").json()["alarms"]
        if each["kind"] == "webhook"
    ]


def is_up_to_date(database):
    return {each[-1] for each in describe_webhooks(database)} == {"up to date"}


def test_every_kind_arrives_once_in_order_and_as_its_route_gives_it(connect, database, receiver):
    client, _ = connect(), connect()
    secret = add_webhook(database, "mes", receiver.url, ORDER)
    revision = client.put("/constraints", json=limits(0.05, guarantee="running", audit=0.5)).json()
    for seed in range(3):
        inspect(client, parts(60, seed, mislabelled=0.9))
        budget = client.get("/budget?wait=30").json()
    alarms = client.get("/alarms").json()["alarms"]
    wait_until(lambda: is_up_to_date(database))

    events, logged = (
        receiver.events(secret),
        client.get("/decisions?limit=1000").json()["decisions"],
    )
    assert len(events) == len(receiver.requests)
    assert of(events, "revision") == [revision] == [events[0]["data"]]
    assert of(events, "decision") == logged
    assert of(events, "hold") == [each for each in logged if each["hold"]]
    assert of(events, "outcome") == client.get("/outcomes?limit=1000").json()["outcomes"]
    assert of(events, "alarm")[: len(alarms)] == alarms != []
    assert all(each["text"].startswith("demur ") for each in events)
    assert all(each["data"]["detail"] in each["text"] for each in events if each["type"] == "alarm")
    assert (
        of(events, "budget")[-1]["limits"][0]["state"]
        == budget["limits"][0]["state"]
        == "screening"
    )
    places = {(each["type"], each["data"].get("id")): at for at, each in enumerate(events)}
    assert all(places["decision", n] < places["outcome", n] for n in range(1, 181))


def test_a_receiver_that_was_down_loses_nothing_even_to_a_prune(client, database, receiver):
    receiver.status, secret = 302, add_webhook(database, "mes", receiver.url, ["decision"])
    send(client, parts(5, seed=0))
    [alarm] = wait_until(lambda: open_alarms(client))
    assert "302" in alarm["detail"] and "secret-path" not in f"{alarm}{describe_webhooks(database)}"
    assert {(path, headers["webhook-id"][-11:]) for _, path, headers, _ in receiver.requests} == {
        ("/secret-path", "_decision_1")
    }
    assert prune_through(database, 5) == 0
    receiver.status = 200
    wait_until(lambda: is_up_to_date(database))
    assert [each["id"] for each in of(receiver.events(secret), "decision")] == [1, 2, 3, 4, 5]
    assert not open_alarms(client) and prune_through(database, 5) == 5


def test_a_receiver_that_hangs_delays_nobody_else(client, database, receiver):
    receiver.gate.clear()
    add_webhook(database, "slow", receiver.url, ["decision"])
    with receiving() as other:
        secret = add_webhook(database, "quick", other.url, ["decision"])
        for count in range(1, 4):
            send(client, parts(1, seed=count))
            wait_until(lambda count=count: len(other.events(secret)) == count)
    assert receiver.requests == []


def test_a_receiver_that_is_gone_waits_for_a_test(client, database, receiver):
    receiver.status, secret = 410, add_webhook(database, "mes", receiver.url, ["revision"])
    audit_all(client)
    assert "webhooks test mes" in wait_until(lambda: open_alarms(client))[0]["detail"]
    with pytest.raises(Unreachable, match="410"):
        try_webhook(database, "mes")
    assert len(receiver.requests) == 2
    receiver.status = 200
    try_webhook(database, "mes")
    wait_until(lambda: [each["type"] for each in receiver.events(secret)] == ["test", "revision"])
    remove_webhook(database, "mes")
    assert describe_webhooks(database) == []


def test_a_receiver_that_comes_back_is_told_of_a_prune(client, database, receiver):
    receiver.status, _ = 410, add_webhook(database, "mes", receiver.url, ["decision"])
    send(client, parts(2, seed=0))
    wait_until(lambda: open_alarms(client))
    assert prune_through(database, 2) == 2
    receiver.status = 200
    assert "up to 2 are pruned" in try_webhook(database, "mes")[0]


def test_a_label_that_is_held_is_a_hold_event(client, database, receiver):
    secret = add_webhook(database, "mes", receiver.url, ["hold"])
    send(client, parts(20, seed=0))  # No policy is stated yet.
    audit_all(client, 0.2, audit=0.0)
    send(client, parts(20, seed=1))
    wait_until(lambda: is_up_to_date(database))
    held = [each for each in client.get("/decisions").json()["decisions"] if each["hold"]]
    assert of(receiver.events(secret), "hold") == held and 20 <= len(held) < 40
    assert all("is held" in each["text"] for each in receiver.events(secret))


def raise_alarm(database, name):
    with database.write() as connection:
        return raise_once(connection, lock_head(connection), "queue", name, f"Of <{name}>.").id


def taken(receiver, secret, kind):
    return [each["id"] for each in of(receiver.events(secret), kind)]


@pytest.mark.parametrize("status", [400, 500])
def test_an_event_that_is_never_taken_is_named_and_passed(
    client, database, receiver, status, monkeypatch
):
    monkeypatch.setattr(failures, "_LONGEST_PAUSE", 0.05)
    never = {("decision", 2), ("decision", 3), ("decision", 6), ("alarm", 1)}
    receiver.refuses = lambda event: ((event["type"], event["data"]["id"]) in never) * status
    secret = add_webhook(database, "mes", receiver.url, ["decision", "alarm"])
    raise_alarm(database, "first")
    send(client, parts(7, seed=0))
    second = raise_alarm(database, "second")
    wait_until(lambda: is_up_to_date(database))
    assert taken(receiver, secret, "decision") == [1, 4, 5, 7]
    [alarm] = open_alarms(client)
    assert {second, alarm["id"]} <= set(taken(receiver, secret, "alarm"))
    assert all(f"{kind} {number}" in alarm["detail"] for kind, number in never)


def test_alarms_pass_refused_events_and_none_of_those_is_lost(client, database, receiver):
    receiver.refuses = lambda event: (event["type"] != "alarm") * 400
    secret = add_webhook(database, "mes", receiver.url, ["decision", "alarm"])
    send(client, parts(5, seed=0))
    [failing] = wait_until(lambda: open_alarms(client))
    later = raise_alarm(database, "later")
    wait_until(lambda: taken(receiver, secret, "alarm") == [failing["id"], later])
    assert open_alarms(client) == [failing] and prune_through(database, 5) == 0
    receiver.refuses = lambda _event: None
    wait_until(lambda: is_up_to_date(database))
    assert sorted(taken(receiver, secret, "decision")) == [1, 2, 3, 4, 5]
    assert not open_alarms(client)


def test_alarms_pass_those_that_get_no_answer(client, database, receiver, monkeypatch):
    monkeypatch.setattr(failures, "_LONGEST_PAUSE", 0.05)
    monkeypatch.setattr(receivers, "TIMEOUT_SECONDS", 0.3)
    mended = threading.Event()

    def hangs(event):
        return 504 if event["data"]["name"].startswith("slow") and not mended.wait(0.5) else None

    receiver.refuses, secret = hangs, add_webhook(database, "mes", receiver.url, ["alarm"])
    slow, also_slow, later = (raise_alarm(database, each) for each in ("slow", "slow 2", "later"))
    wait_until(lambda: later in taken(receiver, secret, "alarm"))
    assert not {slow, also_slow} & set(taken(receiver, secret, "alarm"))
    mended.set()
    wait_until(lambda: is_up_to_date(database))
    assert {slow, also_slow} < set(taken(receiver, secret, "alarm"))
    assert not open_alarms(client)


def test_alarms_go_first_to_a_receiver_that_is_behind(client, database, monkeypatch):
    with database.read() as connection:
        start = events.present_cursor(connection)
    send(client, parts(3, seed=0))
    raise_alarm(database, "late")
    kinds = ["decision", "alarm"]
    with database.read() as connection:
        assert events.next_events(connection, kinds, start)[0].kind == "decision"
        monkeypatch.setattr(events, "_BEHIND", timedelta(0))
        assert events.next_events(connection, kinds, start)[0].kind == "alarm"


def test_teams_gets_a_card_by_its_address_or_by_request(client, database):
    workflow = "/powerautomate/workflows/1/triggers/manual/paths/invoke?sig=a"
    for name, path, form in (("a", workflow, None), ("b", "", "teams"), ("c", workflow, "json")):
        with receiving() as receiver:
            secret = add_webhook(database, name, receiver.url + path, ["alarm"], form)
            raise_alarm(database, name)
            [body] = wait_until(partial(receiver.events, secret))
        remove_webhook(database, name)
        assert body["type"] == ("alarm" if form == "json" else "message")
        if form != "json":
            [card] = body["attachments"]
            assert card["contentType"] == "application/vnd.microsoft.card.adaptive"
            assert card["content"]["body"][0]["inlines"][0]["text"] == body["text"]
        assert f"Of \u2039{name}\u203a" in body["text"]


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [
        ("120", 120),
        ("Sun, 06 Nov 1994 08:51:37 GMT", 120),
        ("Sunday, 06-Nov-94 08:51:37 GMT", 120),
        ("Sun Nov  6 08:51:37 1994", 120),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("Sun, 06 Nov 9999 08:00:00 GMT", 3600),
        ("soon", 0),
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_receivers_clock(asked, seconds):
    headers = {"retry-after": asked, "date": "Sun, 06 Nov 1994 08:49:37 GMT"}
    pause = receivers._failure(httpx.Response(429, headers=headers)).pause(1)
    assert pause == pytest.approx(seconds, abs=0.1)


def test_a_plants_own_authority_is_trusted_and_loopback_skips_the_proxy(
    database, tmp_path, monkeypatch
):
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_port()}")
    with receiving(make_certificates(tmp_path)) as receiver:
        add_webhook(database, "mes", receiver.url, ["alarm"])
        with pytest.raises(Unreachable, match="not trusted"):
            try_webhook(database, "mes")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        try_webhook(database, "mes")
    assert len(receiver.requests) == 1


@pytest.mark.parametrize("fault", ["proxy", "reading", "sending"])
def test_any_error_is_recorded_and_alarmed_and_delivery_goes_on(
    client, database, receiver, monkeypatch, fault
):
    with monkeypatch.context() as patch:
        if fault == "proxy":
            patch.setattr("demur.outbound._is_this_machine", lambda _host: False)
            patch.setattr("httpx._utils.getproxies", lambda: {"all": "ftp://a:hidden@127.0.0.1"})
        else:
            broken = (sending, "next_events") if fault == "reading" else (receivers, "body_of")
            patch.setattr(*broken, lambda *_: 1 / 0)
        secret = add_webhook(database, "mes", receiver.url, ["decision"])
        send(client, parts(2, seed=0))
        [alarm] = wait_until(lambda: open_alarms(client))
        cause = "proxy" if fault == "proxy" else "ZeroDivisionError"
        assert cause in alarm["detail"] and "hidden" not in alarm["detail"]
        assert cause in describe_webhooks(database)[0][-1]
    wait_until(lambda: is_up_to_date(database))
    assert taken(receiver, secret, "decision") == [1, 2] and not open_alarms(client)


@pytest.mark.parametrize(
    "url",
    [
        "ftp://127.0.0.1",
        "127.0.0.1/a",
        "http://127.0.0.1:x",
        "mqtt://127.0.0.1/a/#",
        "mqtt://127.0.0.1?ca=/ca.pem",
        "mqtts://127.0.0.1?ca=ca.pem",
        "mqtts://127.0.0.1?cafile=/ca.pem",
        "mqtts://127.0.0.1?key=/leaf.key",
        "mqtt://127.0.0.1?protocol=3",
    ],
)
def test_a_wrong_address_is_refused(database, url):
    with pytest.raises(InvalidInput):
        add_webhook(database, "mes", url, ["alarm"])


def test_a_broker_that_is_down_or_refuses_is_reported(client, database, tmp_path):
    port = free_port()
    add_webhook(database, "bus", f"mqtt://127.0.0.1:{port}/plant/one?protocol=3.1.1", ["decision"])
    add_webhook(database, "barred", f"mqtt://127.0.0.1:{port}/office", ["alarm"])
    send(client, parts(3, seed=0))
    wait_until(lambda: "bus" in {each["name"] for each in open_alarms(client)})
    with mosquitto(tmp_path, port):
        wait_until(lambda: describe_webhooks(database)[1][-1] == "up to date")
        with pytest.raises(Unreachable, match="Not authorized"):
            try_webhook(database, "barred")


def test_a_broker_may_want_an_id_and_a_certificate(database, tmp_path):
    port, secure, files = free_port(), free_port(), make_certificates(tmp_path)
    ca, cert, key = (files / name for name in ("ca.pem", "leaf.pem", "leaf.key"))
    settings = [f"listener {secure} 127.0.0.1", f"cafile {ca}", f"certfile {cert}"]
    settings += [f"keyfile {key}", "require_certificate true", "allow_zero_length_clientid false"]
    with mosquitto(tmp_path, port, *settings), subscribed(port) as messages:
        wait_until(lambda: is_listening(secure))
        for query, failure in (
            ("", r"not trusted.*\?ca="),
            (f"ca={ca}", r"\?cert=|could not be reached"),
            (f"ca={ca}&cert={cert}&key=/absent.key", "no readable PEM"),
            (f"ca={ca}&cert={cert}&key={key}", None),
            (f"ca={ca}&cert={cert}&key={key}&protocol=3.1.1&client_id=line-3", None),
        ):
            add_webhook(database, "bus", f"mqtts://127.0.0.1:{secure}/plant?{query}", ["alarm"])
            with pytest.raises(Unreachable, match=failure) if failure else nullcontext():
                try_webhook(database, "bus")
            remove_webhook(database, "bus")
        wait_until(lambda: len(messages) == 2)


@pytest.mark.parametrize("qos", [0, 1])
def test_a_brokers_limits_are_kept(client, database, tmp_path, qos):
    port, limit = free_port(), ("max_packet_size 1500", f"max_qos {qos}")
    with mosquitto(tmp_path, port, *limit), subscribed(port) as messages:
        add_webhook(database, "bus", f"mqtt://127.0.0.1:{port}/plant", ["revision", "decision"])
        audit_all(client, note="long " * 300)
        send(client, parts(3, seed=0))
        wait_until(lambda: is_up_to_date(database) and len(messages) >= 3)
    assert [json.loads(each.payload)["data"]["id"] for each in messages] == [1, 2, 3]
    [alarm] = open_alarms(client)
    assert "revision 2" in alarm["detail"] and "up to 1,500 bytes" in alarm["detail"]


@pytest.mark.slow
def test_killed_workers_lose_no_event(database, database_url, bundle_dir, receiver, tmp_path):
    serve, port = ("serve", bundle_dir, "--db", database_url, "--workers", 2), free_port()
    with mosquitto(tmp_path, port), subscribed(port) as messages:
        secret = add_webhook(database, "mes", receiver.url, ["decision"])
        signer = Webhook(
            add_webhook(database, "bus", f"mqtt://127.0.0.1:{port}/plant", ["decision"])
        )
        with running(*serve) as server:
            send(server.client, parts(1500, seed=0))
            wait_until(lambda: len(receiver.requests) > 20 and len(messages) > 20)
        with running(*serve) as server:
            send(server.client, parts(10, seed=1))
            wait_until(lambda: is_up_to_date(database), seconds=120)
        wait_until(lambda: json.loads(messages[-1].payload)["data"]["id"] == 1510)
    assert [each["data"]["id"] for each in receiver.events(secret)] == list(range(1, 1511))
    heard = [signer.verify(each.payload, dict(each.properties.UserProperty)) for each in messages]
    assert list(dict.fromkeys(each["data"]["id"] for each in heard)) == list(range(1, 1511))
    assert {(each.topic, each.qos) for each in messages} == {("plant/decision", 1)}
