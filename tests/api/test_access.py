import re
from unittest.mock import Mock

import pytest

from demur.api.server import check_exposure
from demur.errors import InvalidInput
from demur.ledger.callers.keys import list_keys
from demur.service.keys import create_key, revoke_key
from demur.service.runtime.processes import ChildFailed
from demur.settings import Settings
from tests.api.contract import assert_problem
from tests.lines import ROW, limits


@pytest.fixture(autouse=True)
def _short_leases(monkeypatch):
    """Making or revoking a key waits for one lease."""
    monkeypatch.setattr("demur.service.keys.LEASE_SECONDS", 0.1)


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def test_each_role_may_do_what_it_says_and_no_more(client, database, pool, monkeypatch):
    monkeypatch.setattr(pool, "around", Mock(side_effect=ChildFailed))  # Nobody reads the fits.
    paths = client.get("/openapi.json").json()["paths"]
    routes = {(method.upper(), path) for path in paths for method in paths[path]}
    probes = {("GET", "/healthz"), ("GET", "/readyz"), ("GET", "/v2/models/demur/ready")}
    probes |= {("GET", "/v2/health/live"), ("GET", "/v2/health/ready")}
    predictions = {("POST", "/predict"), ("POST", "/predict/batch"), ("GET", "/model")}
    predictions |= {route for route in routes if route[1].startswith("/v2")}
    reads = {route for route in routes if route[0] == "GET"}
    reads |= {("POST", f"/constraints/{name}") for name in ("preview", "frontier", "map")}
    allowed = {
        "predict": probes | predictions | {("GET", "/whoami")},
        "read": reads,
        "review": reads | {("POST", "/outcomes"), ("POST", "/reviews/claim")},
        "operate": routes,
    }

    def passing(headers, refusal):
        return {
            (method, path)
            for method, path in routes
            if client.request(method, re.sub("{.*}", "1", path), headers=headers).status_code
            != refusal
        }

    for role, expected in allowed.items():
        assert passing(bearer(create_key(database, role, role)), 403) == expected
    assert passing({}, 401) == passing(bearer("demur_wrong"), 401) == probes


def test_a_key_holds_on_every_worker_from_its_making_to_its_revoking(connect, database):
    client, open_client = connect(), connect(no_auth=True)
    key = create_key(database, "line-3", "operate")
    for worker in (client, open_client):
        response = worker.post("/predict", json=ROW)
        assert_problem(response, 401, "unauthenticated")
        assert response.headers["www-authenticate"] == "Bearer"
        anywhere = bearer(key) | {"host": "line.example"}
        assert worker.put("/constraints", json=limits(0.1), headers=anywhere).json()["author"] == (
            "line-3"
        )
    revoke_key(database, "line-3")
    for worker in (
        client,
        open_client,
        connect(),
    ):  # The last key is gone, and the door stays shut.
        for headers in (bearer(key), {}):
            assert_problem(worker.get("/model", headers=headers), 401, "unauthenticated")


def test_only_a_digest_is_stored_and_the_docs_stay_open(client, database):
    key = create_key(database, "ann", "read")
    with database.read() as connection:
        assert key.removeprefix("demur_") not in repr(list_keys(connection))
    pages = [client.get(path).raise_for_status().text for path in ("/", "/docs")]
    assets = re.findall(r'(?:src|href)="([^"]+)"', "".join(pages))
    assert all(client.get(path).status_code == 200 for path in [*assets, "/openapi.json"])


def test_another_address_takes_a_key(connect, database, database_url):
    """Nothing is bound here: the address is only a setting."""
    exposed = Settings(db=database_url, host="line.example")
    with pytest.raises(InvalidInput, match="demur keys create"):
        check_exposure(exposed)
    client = connect(host="line.example")  # As when a backup from before the keys is restored.
    assert_problem(client.get("/model"), 401, "unauthenticated")
    key = create_key(database, "ann", "read")
    check_exposure(exposed)
    assert client.get("/model", headers=bearer(key)).status_code == 200
