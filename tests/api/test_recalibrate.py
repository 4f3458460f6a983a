from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.contract import assert_problem, checked
from tests.inspection import audit_all, error_of, inspect, parts, send
from tests.lines import limits


@pytest.mark.slow  # Three refits, each in a process that imports torch.
def test_a_drifted_line_comes_back_under_its_limit(client, connect):
    first = audit_all(client, 0.1)
    inspect(client, parts(200, seed=0))
    other = connect()
    drifted = inspect(client, parts(2400, seed=1, shift=1.5))
    assert error_of(drifted) > 0.15
    body, key = {"since": drifted[0]["at"], "note": "new lamp"}, {"Idempotency-Key": "k"}

    trial = checked(client, client.post("/recalibrate?dry_run=true", json=body))
    active = client.get("/constraints").json()
    first["result"]["constraints"][0]["contradicted"] = True  # By the audits of the drifted parts.
    assert trial["revision"] is None and active == first | {"notices": active["notices"]}
    assert_problem(client.get(f"/models/{trial['model']}"), 404, "not_found")

    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda c: c.post("/recalibrate", json=body, headers=key), [client, other])
        made, repeat = (checked(client, response) for response in both)
    assert made == repeat and made["model"] == trial["model"] != first["model"]
    assert (made["revision"], made["cause"]) == (3, "recalibrate")
    assert made["policy"] == first["policy"] | {"note": "new lamp"}
    facts = made["recalibration"]
    assert (facts["first_decision"], sum(facts["rows"].values())) == (201, 2400)
    assert made["result"]["constraints"][0]["rows"] == facts["rows"]["certify"]

    assert other.get("/monitor").json()["constraints"][0]["rows"] == 0
    later = send(other, parts(3000, seed=2, shift=1.5))
    assert {each["model"] for each in later} == {made["model"]}
    assert error_of(later) < 0.1 and sum(each["hold"] and not each["label"] for each in later) < 900


def test_too_few_outcomes_change_nothing(client):
    active = audit_all(client)
    inspect(client, parts(40, seed=0))
    problem = assert_problem(client.post("/recalibrate"), 409, "insufficient_data")
    assert problem["rows_have"] < problem["rows_needed"]
    assert client.get("/constraints").json() == active
    assert problem["audits_have"] == 40 and 100 <= problem["audits_needed"] < 150
    assert "`audit`" not in problem["detail"]  # Every decision is audited already.


def test_too_few_outcomes_are_counted_against_the_limits(client, model):
    audit_all(client, audit=0.5)
    audits = sum(each["audit"] for each in inspect(client, parts(40, seed=0)))

    def refusal(most):
        policy = {"constraints": [{"rate": "error", "class": "w1", "max": most}]}
        response = client.post("/recalibrate", json={"policy": policy})
        return assert_problem(response, 409, "insufficient_data")

    problem = refusal(0.01)
    assert (problem["audits_have"], problem["conflict"]) == (audits, ["error[w1]"])
    least = 2 * 299 / model.evidence.class_shares[0]
    assert least <= problem["audits_needed"] < 1.1 * least
    assert f"{problem['audits_needed']:,} audits" in problem["detail"]
    assert "`audit` at 50%" in problem["detail"]
    assert "only the latest 20,000" in refusal(0.0001)["detail"]


@pytest.mark.parametrize(
    ("options", "status", "field"),
    [
        ({"params": {"dryrun": "true"}}, 422, "dryrun"),
        ({"json": {"since": "2026-03-02T06:00"}}, 422, "since"),
        ({"json": {"dry_run": "no"}}, 422, "dry_run"),
        ({"json": {"policy": limits(0.1, priors={"w9": 1})}}, 422, "policy.priors"),
        ({"headers": {"If-Match": '"7"'}}, 412, None),
    ],
)
def test_a_slip_is_refused(client, options, status, field):
    response = client.post("/recalibrate", **options)
    assert (response.status_code, response.json().get("field")) == (status, field)
