"""A line whose audit share changes, against the true classes of all its parts."""

from datetime import UTC, datetime

import numpy as np
import pytest

from demur.service.models.audits import gather_audits
from demur.service.models.shadows import place_shadow
from demur.tables.exports.reading import read_export
from demur.tables.reading.reader import read_table
from tests.api.contract import checked
from tests.inspection import audit_all, error_of, inspect, is_wrong, parts, report, send
from tests.lines import successor

SINCE = datetime(2000, 1, 1, tzinfo=UTC)


def run(client, share, table, **policy):
    audit_all(client, audit=share, **policy)
    made = send(client, table)
    if audits := [each for each in made if each["audit"]]:
        report(client, audits)
    return made


def exported(client):
    return read_table(client.get("/decisions/export").content, target="outcome")


def test_a_decision_has_the_chance_of_its_revision_and_step(client):
    made = run(client, 0, parts(5, seed=0)) + run(client, 0.5, parts(5, seed=1), on_alarm="hold")
    made += inspect(client, parts(300, seed=2, mislabelled=0.9))
    assert client.get("/monitor").json()["holding"]
    made += send(client, parts(5, seed=3))
    chances = [0] * 5 + [0.5] * 305 + [1] * 5
    assert [each["audit_probability"] for each in made] == chances
    assert exported(client)["audit_probability"].astype(float).tolist() == chances


def test_every_figure_is_of_the_parts_and_not_of_the_audits(client, database, model):
    place_shadow(database, successor(model))
    made = run(client, 1, parts(1000, seed=0))
    made += run(client, 0.1, parts(3000, seed=1, mislabelled=0.6))
    truth = error_of(made)
    near = pytest.approx(truth, abs=0.12)
    assert error_of([each for each in made if each["audit"]]) < truth - 0.15

    [limit] = checked(client, client.get("/monitor"))["constraints"]
    assert limit["observed"] == near and limit["interval"][0] < truth < limit["interval"][1]
    assert limit["status"] == "alarm"
    assert client.get("/shadow").json()["error"]["active"]["value"] == near
    assert client.get("/statement").json()["limits"][0]["rate"]["estimate"] == near

    with database.read() as connection:
        audits = gather_audits(connection, model, range(1, 4001))
    assert np.mean([is_wrong(made[each.decision - 1]) for each in audits.rows]) == near
    assert "thinned to an even 10% of decisions 1 to 4000" in audits.warnings[0]
    export = read_export(exported(client))
    assert export.audited.sum() == len(audits.rows) and "thinned" in export.warnings[0]


def test_parts_that_had_no_chance_of_an_audit_are_not_vouched_for(client, database, model):
    run(client, 0, parts(50, seed=0), error=0.2)
    run(client, 1, parts(1000, seed=1), error=0.2)
    [before] = client.get("/monitor").json()["constraints"]
    assert before["interval"][1] < 0.3
    run(client, 0, parts(1000, seed=2, mislabelled=0.9), error=0.2)
    [after] = client.get("/monitor").json()["constraints"]
    assert (after["status"], after["observed"]) == ("unknown", before["observed"])
    assert after["interval"][1] > 0.5
    assert client.get("/statement").json()["limits"][0]["rate"]["estimate"] is None
    with database.read() as connection:
        audits = gather_audits(connection, model, range(1, 2051))
    assert len(audits.rows) == 1000 and audits.warnings[0].startswith("1,050 of the period's")
    assert list(read_export(exported(client)).warnings) == audits.warnings
