"""A column that goes wrong raises an alarm that names it."""

import re
import shutil

import pytest

from tests.api.contract import checked
from tests.inspection import send
from tests.released.releases import HERE
from tests.tables.generated import inspected_parts


@pytest.fixture
def client(connect, mixed_bundle_dir):
    return connect(model=mixed_bundle_dir)


def column_alarms(client):
    checked(client, client.get("/monitor"))
    alarms = checked(client, client.get("/alarms"))["alarms"]
    return {each["name"]: each for each in alarms if each["name"].startswith("column ")}


@pytest.mark.parametrize("novelty", [0, 0.005])
@pytest.mark.parametrize(
    ("column", "value"),
    [("width", None), ("width", "900"), ("shift", "weekend"), ("depth", None)],
    ids=["never missing", "out of range", "a new category", "sometimes missing"],
)
def test_the_alarm_names_the_column(client, column, value, novelty):
    client.put("/constraints", json={"constraints": [], "novelty": novelty}).raise_for_status()
    send(client, inspected_parts(300, seed=1))
    assert column_alarms(client) == {}
    send(client, inspected_parts(200, seed=2).assign(**{column: value}))
    alarms = column_alarms(client)
    assert list(alarms) == [f"column {column}"]
    assert re.search(rf"'{column}'.*\d% of \d+ rows", alarms[f"column {column}"]["detail"])


def test_an_acknowledged_alarm_comes_back_only_if_the_gauge_stays_dead(client):
    dead = inspected_parts(200, seed=2).assign(width=None)
    send(client, dead)
    first = column_alarms(client)["column width"]["id"]
    client.post(f"/alarms/{first}/acknowledge").raise_for_status()
    send(client, inspected_parts(200, seed=3))
    assert column_alarms(client)["column width"]["id"] == first
    send(client, dead)
    assert column_alarms(client)["column width"]["id"] > first


def test_an_old_model_holds_uncovered_parts_that_its_certificate_cannot_count(connect, tmp_path):
    shutil.unpack_archive(HERE / "0.1.0/fitted.zip", tmp_path / "old")
    client = connect(model=tmp_path / "old")
    dead = inspected_parts(1, seed=2).assign(width=None)

    def apply(guarantee):
        review = {"rate": "review", "max": 0.4, "guarantee": guarantee}
        client.put("/constraints", json={"constraints": [review]}).raise_for_status()
        [decision] = send(client, dead)
        assert decision["hold"]
        return client.get("/constraints").json()["result"]["caveats"], decision["decision"]

    [caveat], decision = apply("certified")
    assert "review, was tested without them" in caveat and "Recalibrate" in caveat
    assert decision == apply("estimated")[1] == "reject"
