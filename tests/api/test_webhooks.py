"""Events reach a real receiver, from workers in this process and in others."""

import json
from contextlib import contextmanager

import pytest
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from standardwebhooks import Webhook

from demur.errors import InvalidInput, Unreachable
from demur.ledger.pruning import prune_through
from demur.service.webhooks import delivery, failures
from demur.service.webhooks.events import ORDER
from demur.service.webhooks.registry import (
    add_webhook,
    describe_webhooks,
    remove_webhook,
    try_webhook,
)
from tests.inspection import audit_all, inspect, parts, send
from tests.lines import limits
from tests.receivers import mosquitto, receiving
from tests.servers import free_port, running, wait_until


@pytest.fixture
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(failures, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(delivery, "_LOOK_SECONDS", 0.05)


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


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1", "127.0.0.1/a", "http://127.0.0.1:x", "mqtt://127.0.0.1/a/#"]
)
def test_a_wrong_address_is_refused(database, url):
    with pytest.raises(InvalidInput):
        add_webhook(database, "mes", url, ["alarm"])


@contextmanager
def subscribed(port):
    messages, ready = [], []
    listener = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
    listener.on_message = lambda *given: messages.append(given[2])
    listener.on_subscribe = lambda *_: ready.append(True)
    listener.connect("127.0.0.1", port)
    listener.subscribe("plant/#", qos=1)
    listener.loop_start()
    try:
        wait_until(lambda: ready)
        yield messages
    finally:
        listener.disconnect()
        listener.loop_stop()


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
