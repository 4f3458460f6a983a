import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from demur.ledger.callers.receipts import expire_receipts
from demur.ledger.times import now
from demur.service.keys import create_key
from tests.api.contract import assert_problem
from tests.lines import IMPOSSIBLE, ROW, limits, switch_model

KEY = {"idempotency-key": "first-try"}
LATER = {"at": "2999-01-01T06:00:00Z", "policy": limits(0.1)}
WRITES = [
    ("POST", "/predict", ROW),
    ("POST", "/predict?explain=true", ROW),
    ("POST", "/predict/batch", {"items": [ROW] * 3}),
    ("POST", "/predict/batch", {"items": []}),
    ("PUT", "/constraints", limits(0.1)),
    ("POST", "/constraints/1/restore", None),
    ("POST", "/schedule", LATER),
]
POSTS_THAT_STORE_NOTHING = {"/constraints/preview", "/constraints/frontier", "/constraints/map"}


def stored(client):
    return [client.get(path).json() for path in ("/decisions", "/constraints/history", "/schedule")]


def test_a_repeat_gets_the_first_answer_and_another_request_is_refused(connect):
    client, other = connect(), connect()
    for number, (method, path, body) in enumerate(WRITES):
        headers = {"idempotency-key": f"try-{number}"}
        first = client.request(method, path, json=body, headers=headers).raise_for_status()
        before = stored(client)
        again = other.request(method, path, json=body, headers=headers)
        assert (again.status_code, again.content) == (first.status_code, first.content)
        changed = other.request(method, path, content=f"{json.dumps(body or {})} ", headers=headers)
        assert_problem(changed, 409, "idempotency_conflict")
        assert stored(client) == before


def test_every_write_documents_the_header(client):
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            names = [parameter["name"] for parameter in operation.get("parameters", [])]
            writes = method != "get" and path not in POSTS_THAT_STORE_NOTHING
            writes &= path != "/reviews/claim"  # A repeat renews the same inspector's claim.
            assert ("Idempotency-Key" in names) == writes, path


@pytest.mark.parametrize(
    ("method", "path", "body", "lengths"),
    [(*WRITES[0], [1, 1, 0]), (*WRITES[4], [0, 2, 0]), (*WRITES[6], [0, 1, 1])],
)
def test_concurrent_repeats_on_two_workers_store_once(connect, method, path, body, lengths):
    clients = [connect(), connect()] * 4
    headers = KEY | {"if-match": '"1"'}  # A repeat must not be stale on its own account.
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda c: c.request(method, path, json=body, headers=headers), clients)
        assert len({answer.raise_for_status().content for answer in answers}) == 1
    assert [len(next(iter(page.values()))) for page in stored(clients[0])] == lengths


def test_errors_are_not_remembered(client):
    assert client.post("/predict", json={"features": [1]}, headers=KEY).status_code == 422
    assert client.post("/predict", json=ROW, headers=KEY).json()["id"] == 1
    assert client.put("/constraints", json=IMPOSSIBLE, headers=KEY).status_code == 409
    assert client.put("/constraints", json=limits(0.1), headers=KEY).json()["revision"] == 2


def test_a_repeat_outlives_what_happened_since(client, database_url, mixed_model, monkeypatch):
    decision = client.post("/predict", json=ROW, headers=KEY).json()
    change = client.post("/schedule", json=LATER, headers=KEY).json()
    assert [client.delete("/schedule/1", headers=KEY).status_code for _ in range(2)] == [204] * 2
    switch_model(database_url, mixed_model)
    monkeypatch.setattr("demur.service.revisions.scheduler.now", lambda: now().replace(year=3000))
    assert client.post("/predict", json=ROW, headers=KEY).json() == decision
    assert client.post("/schedule", json=LATER, headers=KEY).json() == change


def test_a_key_is_its_callers_own(client, database):
    ann, bob = (create_key(database, name, "predict") for name in ("ann", "bob"))
    ids = [
        client.post("/predict", json=ROW, headers=KEY | {"authorization": f"Bearer {key}"}).json()
        for key in (ann, bob, ann)
    ]
    assert [decision["id"] for decision in ids] == [1, 2, 1]


def test_a_key_is_kept_until_it_expires(client, database):
    ids = []
    for cutoff in (timedelta(hours=-24), timedelta(hours=-24), timedelta(seconds=1)):
        expire_receipts(database, now() + cutoff)
        ids.append(client.post("/predict", json=ROW, headers=KEY).json()["id"])
    assert ids == [1, 1, 2]


def test_a_key_of_no_length_or_too_much_is_refused(client):
    for key in ("", "k" * 256):
        for method, path, body in WRITES:
            response = client.request(method, path, json=body, headers={"idempotency-key": key})
            assert_problem(response, 422, "invalid_request", "Idempotency-Key")
