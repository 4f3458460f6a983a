"""A context and a time mean the same to every filter."""

import pytest

from demur.errors import InvalidInput
from demur.ledger.log import spellings
from demur.ledger.times import parse_time
from demur.shapes import stamp
from demur.tables.schema.segments import Segments
from tests.api.contract import assert_problem
from tests.lines import limits

SENT = [{"press": "A 1"}, {"press": "a  1"}, {"Press": "Ａ 1"}, {"press": "B"}, {"press": "a 1"}]  # noqa: RUF001


def test_a_filter_finds_every_spelling_that_a_rule_would(client, monkeypatch):
    def found(query):
        return [each["id"] for each in client.get(f"/decisions?{query}").json()["decisions"]]

    items = [
        {"features": [at, 0], "ref": f"p{at}", "context": each | {"trial": ["true", "1"][at % 2]}}
        for at, each in enumerate(SENT)
    ]
    client.post("/predict/batch", json={"items": items}).raise_for_status()
    assert found("context.press=A 1") == found("context.PRESS=a 1") == [1, 2, 3, 5]
    assert found("context.press=A 1&context.trial=TRUE&order=desc&limit=3") == [5, 3, 2]
    assert found("context.press=A 1&ref=p1") == [2]
    assert client.get("/statement?context.press=A 1").json()["decisions"] == 4
    assert client.get("/decisions/export?context.press=A 1").text.count("\n") == 5

    monkeypatch.setattr(spellings, "_MOST_LISTED", 1)
    assert found("context.press=b") == [4]
    monkeypatch.undo()
    apart = Segments.of({"press": ["A 1", "a 1"]})
    monkeypatch.setattr(spellings, "_segments", lambda _connection: apart)
    assert found("context.press=A 1") == [1]


def test_no_route_takes_digits_for_seconds_since_1970(client):
    for time in ("20990101", "1772431200", "1701011200000", "2026-03-02%2B01:00"):
        for path in ("/decisions", "/decisions/export", "/shadow"):
            assert_problem(client.get(f"{path}?since={time}"), 422, "invalid_request", "since")
    for time in ("20990101", 20990101):
        response = client.post("/recalibrate", json={"since": time})
        assert_problem(response, 422, "invalid_request", "since")
        response = client.post("/schedule", json={"at": time, "policy": limits(0.1)})
        assert "with an offset" in assert_problem(response, 422, "invalid_request", "at")["detail"]


def test_a_time_is_read_as_it_was_meant_or_not_at_all():
    for text in ("20260302", "2026-03-02", "2026-03-02t00:00z", "2026-03-02 01:00:00.0+01:00"):
        assert stamp(parse_time(text, "--since")) == "2026-03-02T00:00:00.000Z"
    for text in ("1701011200000", "2026-03-02+01:00", "2026-03-02T06:00 01:00", "02.03.2026"):
        with pytest.raises(InvalidInput, match="--since cannot be"):
            parse_time(text, "--since")
