from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from demur.ledger.engine.database import Database
from demur.ledger.log.pruning import prune_through
from tests.api.contract import assert_problem, checked
from tests.inspection import audit_all, parts, report, send
from tests.lines import ROW

CSV = {"Content-Type": "text/csv"}


@pytest.fixture
def client(connect):
    """Decisions 1 to 4, with the refs a, b, b and 7."""
    client = connect(max_batch_rows=300)
    client.put("/constraints", json={"constraints": [], "retest": "allow"}).raise_for_status()
    items = [ROW | {"ref": ref} for ref in ("a", "b", "b", 7)]
    client.post("/predict/batch", json={"items": items}).raise_for_status()
    return client


def post(client, *outcomes, **options):
    return client.post("/outcomes", json={"outcomes": outcomes}, **options)


def listed(client, **query):
    return checked(client, client.get("/outcomes", params=query))


def test_a_correction_keeps_the_earlier_outcome(client):
    assert client.get("/decisions/1").json()["outcome"] is None
    [first] = checked(client, post(client, {"ref": "a", "class": " W1", "by": "gate"}))["outcomes"]
    assert (first["decision"], first["class"], first["by"]) == (1, "w1", "gate")
    assert post(client, {"id": 1, "class": "w1"}).json()["outcomes"] == [first]
    [second] = post(client, {"id": 1, "ref": "a", "class": "w2"}).json()["outcomes"]
    assert (second["id"], second["replaces"]) == (2, 1)
    decision = checked(client, client.get("/decisions/1"), path="/decisions/{id}")
    assert decision["outcome"] == second | {"earlier": [first]}
    assert listed(client) == {"outcomes": [first, second], "next": 2}
    assert listed(client, order="desc", limit=1) == {"outcomes": [second], "next": 2}
    assert listed(client, after="latest") == {"outcomes": [], "next": 2}
    assert_problem(client.get("/outcomes?after=3"), 409, "cursor_ahead")


@pytest.mark.parametrize(
    ("bad", "status", "code", "field"),
    [
        ({"ref": "b", "class": "w1"}, 409, "ambiguous_ref", "outcomes.1.ref"),
        ({"ref": "c", "class": "w1"}, 404, "not_found", "outcomes.1.ref"),
        ({"id": 5, "class": "w1"}, 404, "not_found", "outcomes.1.id"),
        ({"id": 2, "class": "w4"}, 422, "invalid_request", "outcomes.1.class"),
        ({"id": 2, "ref": "a", "class": "w1"}, 422, "invalid_request", "outcomes.1.ref"),
        ({"ref": "\0", "class": "w1"}, 422, "invalid_request", "outcomes.1.ref"),
        ({"id": 2**63, "class": "w1"}, 422, "invalid_request", "outcomes.1.id"),
        ({"id": 2, "label": "w1"}, 422, "invalid_request", "outcomes.1.class"),
        ({"class": "w1"}, 422, "invalid_request", "outcomes.1"),
    ],
)
def test_one_bad_outcome_stores_none(client, bad, status, code, field):
    assert_problem(post(client, {"id": 1, "class": "w1"}, bad), status, code, field)
    assert listed(client)["outcomes"] == []


def test_an_inspectors_sheet(client):
    sheet = "\ufeffID,Ref,Class,By,remark\r\n2,,w3,gate,dented\r\n,7,w1,,\r\n"
    stored = client.post("/outcomes", content=sheet, headers=CSV).json()["outcomes"]
    assert [(each["decision"], each["class"], each["by"]) for each in stored] == [
        (2, "w3", "gate"),
        (4, "w1", None),
    ]
    for sheet, words in [
        ("id,class\n1,w1\nx,w1\n", "Row 3 "),
        ("id,class\n1,w1\n\n2,dent\n", "Row 4 "),
        ("id,label\n1,w1\n", "'label'"),
    ]:
        response = client.post("/outcomes", content=sheet, headers=CSV)
        assert words in assert_problem(response, 422, "invalid_request")["detail"]
    assert_problem(post(client, *[{"id": 1, "class": "w1"}] * 301), 413, "too_large")


def test_a_repeat_cannot_undo_a_correction(client, connect):
    key, first = {"Idempotency-Key": "k"}, {"ref": "a", "class": "w1"}
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda c: post(c, first, headers=key).json(), [client, connect()]))
    post(client, {"id": 1, "class": "w2"})
    client.post("/predict", json=ROW | {"ref": "a"})
    assert answers == [post(client, first, headers=key).json()] * 2
    assert [each["class"] for each in listed(client)["outcomes"]] == ["w1", "w2"]
    assert_problem(post(client, {"id": 2, "class": "w1"}, headers=key), 409, "idempotency_conflict")


def test_a_long_poll_hears_another_worker(client, connect):
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(client.get, "/outcomes?after=0&wait=60")
        post(connect(), {"id": 3, "class": "w1"})
        assert [each["decision"] for each in poll.result().json()["outcomes"]] == [3]


def test_the_review_queue_is_what_is_held_and_unanswered(client):
    audit_all(client, 0.05, audit=0.2)
    decisions = send(client, parts(300, seed=1))
    report(client, decisions[::2])

    def ids(**query):
        page = client.get("/decisions", params={"after": 4, "limit": 1000, **query}).json()
        return [each["id"] for each in page["decisions"]]

    waiting = [each["id"] for each in decisions[1::2] if each["hold"]]
    assert waiting and ids(pending=True) == waiting
    assert ids(pending=False) == [each["id"] for each in decisions if each["id"] not in waiting]
    assert ids(answered=True) == [each["id"] for each in decisions[::2]]


def test_outcomes_are_pruned_with_their_decisions_and_ids_go_on(client, database_url):
    post(client, {"id": 1, "class": "w1"}, {"id": 4, "class": "w1"})
    with closing(Database(database_url)) as database:
        prune_through(database, 2)
    assert [each["id"] for each in listed(client)["outcomes"]] == [2]
    assert assert_problem(client.get("/outcomes?after=0"), 410, "cursor_pruned")["oldest"] == 2
    assert (
        "pruned"
        in assert_problem(post(client, {"id": 1, "class": "w2"}), 404, "not_found")["detail"]
    )
    assert post(client, {"ref": "b", "class": "w2"}).json()["outcomes"][0]["id"] == 3
