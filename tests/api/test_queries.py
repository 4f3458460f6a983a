"""No route ignores a parameter that its caller could have meant."""

import re

import pytest

from demur.api.app import access_table, describe_api
from demur.api.roles import OPERATE
from tests.api.contract import assert_problem
from tests.lines import ROW, limits


def operations():
    """Each route's method, a path to it, and the parameters that it documents."""
    return [
        (
            method.upper(),
            re.sub(r"\{\w+\}", "1", path),
            {each["name"] for each in operation.get("parameters", []) if each["in"] == "query"},
        )
        for path, methods in describe_api()["paths"].items()
        for method, operation in methods.items()
    ]


def test_every_route_refuses_the_parameters_of_the_others(client):
    routes = operations()
    known = {"preview", "model", "dry-run", "dryRun"}.union(*(own for _, _, own in routes))
    assert {"since", "dry_run", "wait", "separator"} < known
    for method, path, own in routes:
        for name in known - own:
            response = client.request(method, path, params={name: "1"}, json={})
            assert response.status_code == 422, (method, path, name)
            assert f"has no parameter '{name}'" in response.text, (method, path, name)


def test_every_route_that_operates_refuses_a_parameter_that_means_nothing(client):
    table = access_table()
    strict = [route for route in operations() if table.find(*route[:2]) == OPERATE]
    assert len(strict) >= 6
    for method, path, _ in strict:
        response = client.request(method, f"{path}?_=17", json=limits(0.1))
        assert_problem(response, 422, "invalid_request", "_")
    assert client.get("/constraints").json()["revision"] == 1


def test_a_cache_buster_passes_where_nothing_is_changed_or_filtered(client):
    for method, path, own in operations():
        if method == "GET" and not own and path != "/model/report":  # Slow to draw.
            assert client.get(f"{path}?_=17").status_code == client.get(path).status_code, path
    assert client.get("/?utm_source=mail").status_code == 200
    assert client.post("/predict?_=17", json=ROW).status_code == 200
    assert client.post("/predict/batch?_=17", json={"items": [ROW]}).status_code == 200
    assert client.post("/constraints/preview?_=17", json=limits(0.1)).status_code == 200


def test_a_trial_of_a_change_points_to_the_preview_and_changes_nothing(client):
    later = {"at": "2099-01-01T00:00:00Z", "policy": limits(0.1)}
    assert client.post("/schedule", json=later).status_code == 201
    changes = [
        ("PUT", "/constraints", limits(0.1)),
        ("POST", "/constraints/1/restore", None),
        ("POST", "/schedule", later),
        ("DELETE", "/schedule/1", None),
        ("POST", "/predict", ROW),
    ]
    for method, path, body in changes:
        for query in ("dry_run=true", "certify=false", "preview=true", "dry_run"):
            response = client.request(method, f"{path}?{query}", json=body)
            problem = assert_problem(response, 422, "invalid_request", query.split("=")[0])
            assert "POST /constraints/preview" in problem["detail"]
    assert "`dry_run=true`" in client.post("/recalibrate?preview=true").json()["detail"]
    assert client.get("/constraints").json()["revision"] == 1
    assert [each["status"] for each in client.get("/schedule").json()["schedule"]] == ["pending"]
    assert client.get("/decisions").json()["decisions"] == []


@pytest.mark.parametrize(
    ("method", "target", "field"),
    [
        ("POST", "/predict/batch?separator=%3B", "separator"),
        ("POST", "/recalibrate?dry_run=true&dry_run=false", "dry_run"),
        ("GET", "/decisions/export?decision=reject&decision=subset", "decision"),
        ("GET", "/decisions?order=desc&wait=5", "wait"),
        ("GET", "/alarms?order=desc&wait=5", "wait"),
    ],
)
def test_a_routes_own_parameter_is_refused_where_it_would_do_nothing(client, method, target, field):
    response = client.request(method, target, json={"items": [ROW]})
    assert_problem(response, 422, "invalid_request", field)
