"""A prediction's context: how it is sent, and where it is found again."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import demur
from demur.in_process import Model
from demur.tables.exports.reading import read_export
from demur.tables.reading.reader import read_table
from tests.api.contract import assert_problem, checked, client_of
from tests.api.test_decisions import page, waiting_polls
from tests.api.test_inference import INFER, tensor
from tests.inspection import audit_all, parts, report
from tests.lines import ROW, limits
from tests.servers import wait_until

CSV = {"content-type": "text/csv"}


def predict(client, **context):
    return client.post("/predict", json={**ROW, "context": context})


def contexts(client):
    return [each["context"] for each in checked(client, client.get("/decisions"))["decisions"]]


def test_every_way_of_sending_a_context_logs_it_as_text(client):
    sent = {"press": "A", "cavity": 7.0, "trial": True, "lot": None}
    logged = {"press": "A", "cavity": "7", "trial": "true"}
    assert checked(client, predict(client, **sent))["context"] == logged
    client.post("/predict/batch", json={"items": [ROW, {**ROW, "context": sent}]})
    table = "context.press,x1,x2,context.cavity\nNA,1,2,007\n,1,2,\n"
    client.post("/predict/batch", content=table, headers=CSV).raise_for_status()
    inputs = [tensor("x", [[1, 2], [3, 4]]), tensor("context.cavity", [1, 2], "INT32")]
    client.post(INFER, json={"inputs": inputs, "parameters": {"context.press": "B", "other": 1}})
    assert contexts(client) == [
        *(logged, None, logged),
        *({"press": "NA", "cavity": "007"}, None),
        *({"press": "B", "cavity": "1"}, {"press": "B", "cavity": "2"}),
    ]


@pytest.mark.parametrize(
    ("context", "field"),
    [
        ("A", "context"),
        ({str(name): "A" for name in range(17)}, "context"),
        ({"n" * 65: "A"}, "context"),
        ({"": "A"}, "context"),
        ({"a\0": "A"}, "context"),
        ({"press": "A" * 201}, "context.press"),
        ({"press": "A\0B"}, "context.press"),
        ({"press": ["A"]}, "context.press"),
    ],
)
def test_a_bad_context_is_named(client, context, field):
    response = client.post("/predict/batch", json={"items": [ROW, {**ROW, "context": context}]})
    assert_problem(response, 422, "invalid_request", f"items.1.{field}")
    assert contexts(client) == []


def test_the_largest_context_fits_the_index_and_a_retry_must_repeat_it(client):
    wide = "".join(map(chr, np.random.default_rng(0).integers(0x20000, 0x2A000, 200)))
    body = {**ROW, "context": {wide[name : name + 64]: wide for name in range(16)}}
    key = {"Idempotency-Key": "k"}
    assert client.post("/predict", json=body, headers=key).json()["context"] == body["context"]
    assert_problem(client.post("/predict", json=ROW, headers=key), 409, "idempotency_conflict")
    assert page(client, **{f"context.{wide[:64]}": wide})[0] == [1]


def test_the_log_is_filtered_and_a_long_poll_waits_for_its_context(client):
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(page, client, wait=30, **{"context.press": "B"})
        wait_until(lambda: waiting_polls(client))
        for press, shift in ["A1", "B1", "A2"]:
            predict(client, press=press, shift=shift)
        assert poll.result()[0] == [2]
    assert page(client, **{"context.press": "A"}) == ([1, 3], 3)
    assert page(client, **{"context.press": "A", "context.shift": 2})[0] == [3]
    assert page(client, **{"context.line": "A"})[0] == []
    for query in ["press=", "press=%00", "press=A&context.press=B"]:
        for path in ("/decisions", "/monitor"):
            response = client.get(f"{path}?context.{query}")
            assert_problem(response, 422, "invalid_request", "context.press")
    for path in ("/outcomes", "/budget", "/monitor/counts"):
        response = client.get(f"{path}?context.press=A")
        assert_problem(response, 422, "invalid_request", "context.press")
    assert_problem(client.get("/monitor?context=A"), 422, "invalid_request", "context")


def test_the_export_has_the_context_and_a_fit_takes_none_of_it(client, monkeypatch):
    audit_all(client)
    sent = [predict(client, press="=A", x1="B"), predict(client), predict(client, press="C")]
    report(client, [each.json() | {"truth": "w1"} for each in sent])
    table = read_table(client.get("/decisions/export").content)
    assert table["context.press"].tolist() == ["'=A", "", "C"]
    assert list(read_export(table).table) == ["x1", "x2", "label", "outcome"]
    monkeypatch.setattr("demur.service.log.export._CONTEXT_COLUMNS", 1)
    table = read_table(client.get("/decisions/export?context.x1=B").content)
    assert table.filter(like="context.").to_dict("records") == [
        {"context.press": "'=A", "context.*": '{"x1":"B"}'}
    ]


def test_the_monitor_reads_each_press_on_its_own_parts(client):
    audit_all(client, error=0.15)
    api = client_of(client)
    tables = parts(900, seed=1).assign(press="A"), parts(60, 2, mislabelled=0.7).assign(press="B")
    table = pd.concat(tables).sample(frac=1, random_state=0)
    decisions = api.predict_batch(table[["x1", "x2"]], context=table[["press"]])
    api.record_outcomes(dict(zip((each["id"] for each in decisions), table["label"], strict=True)))
    assert len(list(api.decisions(context={"press": "B"}))) == 60
    good, bad = (api.monitor({"press": press}) for press in "AB")
    assert [each["audits"]["answered"] for each in (good, bad)] == [900, 60]
    assert [each["signals"][0]["rows"] for each in (good, bad)] == [900, 60]
    assert good["constraints"][0]["status"] != bad["constraints"][0]["status"] == "alarm"
    nowhere = checked(client, client.get("/monitor?context.press=C&_=1"))
    assert (nowhere["status"], nowhere["context"]) == ("unknown", {"press": "C"})
    assert api.monitor()["alarms"] == []


def test_a_rule_in_process_takes_a_context(model):
    rule = Model(model).solve(limits(0.1))
    assert rule.decide_one([1, 2], {"cavity": np.int64(7)})["context"] == {"cavity": "7"}
    table = pd.DataFrame({"x1": [1.0], "x2": [2.0], "context.press": ["A"]})
    assert rule.decide(table)["context.press"].tolist() == ["A"]
    with pytest.raises(demur.DemurError, match="the limit is 200"):
        rule.decide(table.assign(**{"context.press": "A" * 201}))
