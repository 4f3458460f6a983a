"""A part that did not ship cannot be measured until it passes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.ledger.log.pruning import prune_through
from demur.ledger.log.retests import decisions_of_parts
from demur.service.log.replay import Replayer
from tests.api.contract import assert_problem, checked
from tests.tables.generated import inspected_parts

POLICY = {"constraints": [], "costs": {"reject": 0.2}, "audit": 0}


@pytest.fixture(scope="module")
def rows(mixed_model):
    """By answer, features that get it."""
    from demur.in_process import Model

    table = inspected_parts(300, seed=3).dropna().drop(columns=["label", "serial"])
    decided = Model(mixed_model).solve(POLICY).decide(table)
    found = {name: table[decided["label"] == name] for name in ("ok", "crack")}
    found["held"] = table[decided["label"].isna()]
    return {name: some.iloc[0].to_dict() for name, some in found.items()}


@pytest.fixture
def client(connect, mixed_bundle_dir):
    client = connect(model=mixed_bundle_dir)
    client.put("/constraints", json=POLICY).raise_for_status()
    return client


@pytest.fixture
def send(client, rows):
    def send(answer, ref="a", to=client, **more):
        return checked(to, to.post("/predict", json={"features": rows[answer], "ref": ref} | more))

    return send


def find(client, truth, **named):
    answer = client.post("/outcomes", json={"outcomes": [{"class": truth, **named}]})
    return checked(client, answer)["outcomes"][0]["decision"]


def queue(client):
    waiting = [each["id"] for each in client.get("/decisions?pending=true").json()["decisions"]]
    assert client.get("/reviews").json()["waiting"] == len(waiting)
    return waiting


def test_a_held_part_stays_held_and_keeps_one_place_until_it_is_found_good(client, send, database):
    first = send("held")
    again = [send("ok"), send("ok"), send("held")]
    assert [(each["hold"], each["retest_of"]) for each in again] == [(True, first["id"])] * 3
    assert (again[0]["label"], again[0]["reason"]) == ("ok", "retest")
    assert "has not been inspected" in again[0]["warnings"][-1]
    assert queue(client) == [first["id"]]
    assert len(client.get("/decisions?hold=true").json()["decisions"]) == 4
    assert len(client.get("/decisions?decision=label").json()["decisions"]) == 2

    assert find(client, "ok", ref="a") == find(client, "ok", id=again[1]["id"]) == first["id"]
    assert client.get(f"/decisions/{again[0]['id']}").json()["outcome"]["class"] == "ok"
    assert queue(client) == []
    released = send("ok")
    assert (released["hold"], released["reason"]) == (False, None)
    assert find(client, "ok", ref="a") == released["id"]
    assert not any(Replayer(database).replay(number).differences for number in range(1, 6))


@pytest.mark.parametrize("history", ["found bad", "scrapped", "returned", "returned from earlier"])
def test_a_part_that_is_known_to_be_bad_never_ships(client, send, history):
    first = send({"found bad": "held", "scrapped": "crack"}.get(history, "ok"))
    if history == "returned from earlier":
        assert not send("ok")["hold"]
    if history != "scrapped":
        find(client, "crack", id=first["id"])
    again = [send("ok") for _ in range(40)]
    assert all(each["hold"] for each in again)
    assert "'crack'" in again[0]["warnings"][-1]
    assert queue(client) == [again[0]["id"]]

    assert find(client, "crack", ref="a") == again[0]["id"]
    assert "was found to be 'crack'" in " ".join(send("ok")["warnings"])


def test_a_scanners_suffix_makes_no_other_part(client, send):
    first = send("held", "42\r\n")
    assert first["ref"] == "42\r\n" and send("ok", " 42")["hold"] and send("ok", 42)["hold"]
    assert len(client.get("/decisions", params={"ref": "42\r\n"}).json()["decisions"]) == 3
    assert find(client, "ok", ref="42 ") == find(client, "ok", id=1, ref="42\r\n") == first["id"]


def test_an_audit_cannot_be_drawn_away(client, send):
    client.put("/constraints", json=POLICY | {"audit": 1}).raise_for_status()
    audited = send("ok")
    client.put("/constraints", json=POLICY).raise_for_status()
    assert (send("ok")["hold"], queue(client)) == (True, [audited["id"]])


def test_a_reworked_part_is_decided_afresh_and_leaves_the_queue(client, send):
    first = send("held")
    reworked = send("ok", reworked=True)
    assert (reworked["hold"], reworked["retest_of"], queue(client)) == (False, first["id"], [])
    assert client.get(f"/decisions/{reworked['id']}").json()["reworked"] is True
    find(client, "crack", id=first["id"])
    assert not send("ok")["hold"]
    header, _, line, _ = client.get("/decisions/export").text.splitlines()
    assert "ref.retest_of,ref.reworked" in header and f",{first['id']},true," in line
    assert_problem(
        client.post("/predict", json={"features": [], "reworked": "no"}), 422, "invalid_request"
    )


def test_a_batch_is_taken_in_order(client, rows):
    sent = [("crack", ""), ("ok", ""), ("ok", "no"), ("ok", "yes")]
    lines = [[*rows["ok"], "ref", "reworked"]]
    lines += [[*rows[answer].values(), "a", flag] for answer, flag in sent]
    body = "\n".join(",".join(map(str, line)) for line in lines)
    answer = client.post("/predict/batch", content=body, headers={"Content-Type": "text/csv"})
    decisions = checked(client, answer)["decisions"]
    assert [each["hold"] for each in decisions] == [False, True, True, False]
    assert [each.get("retest_of") for each in decisions] == [None, 1, 2, 2]
    assert queue(client) == []


def test_a_lost_reply_is_no_retest(client, rows):
    request = {"json": {"features": rows["crack"], "ref": "a"}, "headers": {"Idempotency-Key": "k"}}
    first, second = (client.post("/predict", **request).json() for _ in range(2))
    assert first == second and not second["hold"]


def test_two_replicas_at_once_give_a_part_one_place(client, connect, mixed_bundle_dir, send):
    both = client, connect(model=mixed_bundle_dir)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: send("held", f"p{n // 4}", both[n % 2]), range(16)))
    assert len(queue(client)) == 4


def test_a_part_whose_place_was_pruned_gets_another(client, send, database):
    first = send("held")
    send("ok")
    prune_through(database, first["id"])
    again = send("ok")
    assert again["hold"] and queue(client) == [again["id"]]


def test_a_part_that_came_before_is_known_as_such_after_a_prune(client, send, database):
    for ref in ("a", "b", "a", None):
        send("ok", ref)
    prune_through(database, 1)
    with database.read() as connection:
        assert decisions_of_parts(connection, [2, 3, 4]) == {2: [2], 3: [1, 3], 4: [4]}
    pallet = [send("ok", "pallet")["id"] for _ in range(11)]
    with database.read() as connection:
        assert decisions_of_parts(connection, pallet) == {each: [each] for each in pallet}


def test_held_retests_earn_no_credit_and_count_in_no_statement(client, send):
    running = {"constraints": [{"rate": "error", "max": 0.2}], "guarantee": "running"}
    client.put("/constraints", json=POLICY | running | {"audit": 1}).raise_for_status()
    send("ok")
    find(client, "crack", ref="a")
    before = client.get("/budget?wait=30").json()["limits"]
    assert not any(send("ok")["audit"] for _ in range(5))
    find(client, "crack", ref="a")
    assert client.get("/budget?wait=30").json()["limits"] == before
    assert client.get("/statement").json()["decisions"] == 1


def test_a_line_whose_refs_repeat_may_allow_it(client, send):
    client.put("/constraints", json=POLICY | {"retest": "allow"}).raise_for_status()
    send("held")
    assert not send("ok")["hold"]
    answer = client.post("/outcomes", json={"outcomes": [{"ref": "a", "class": "ok"}]})
    assert answer.json()["code"] == "ambiguous_ref"


def test_the_id_of_an_inference_request_for_several_rows_names_no_part(client, rows):
    inputs = [
        {
            "name": name,
            "shape": [2],
            "datatype": "BYTES",
            "data": [str(rows[answer][name]) for answer in ("crack", "ok")],
        }
        for name in rows["ok"]
    ]
    client.post("/v2/models/demur/infer", json={"id": "7", "inputs": inputs}).raise_for_status()
    assert [each["hold"] for each in client.get("/decisions").json()["decisions"]] == [False] * 2
