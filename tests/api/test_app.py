import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from demur.api import app
from demur.api.guard import is_loopback
from tests.api.contract import assert_problem, checked
from tests.lines import ROW, switch_model


def test_the_probes_and_the_model(client, model):
    assert checked(client, client.get("/healthz")) == {"status": "ok"}
    assert checked(client, client.get("/readyz"))["model"] == model.id
    description = checked(client, client.get("/model"))
    assert (description["id"], description["classes"]) == (model.id, list(model.classes))
    assert client.post("/predict", json=description["example"]).status_code == 200


def test_earlier_models_stay_on_record(client, database_url, model, mixed_model):
    before = client.get("/model").json()
    switch_model(database_url, mixed_model)
    assert client.get("/model").json()["id"] == mixed_model.id
    assert client.get(f"/models/{model.id}").json() == before
    assert_problem(client.get("/models/abc"), 404, "not_found")
    assert_problem(client.get("/models/%00"), 422, "invalid_request", "id")


@pytest.mark.parametrize(("path", "count"), [("/docs", 3), ("/", 6)])
def test_the_pages_need_nothing_from_outside(client, path, count):
    page = client.get(path)
    assert "://" not in page.text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert len(assets) == count
    assert all(client.get(asset).status_code == 200 for asset in assets)


def test_every_reference_in_the_openapi_document_resolves(client):
    document = client.get("/openapi.json")
    names = set(re.findall(r'"#/components/schemas/([^"]+)"', document.text))
    assert names == document.json()["components"]["schemas"].keys()


def test_several_callers_may_be_the_first_to_ask_for_the_document():
    app._routes().openapi_schema = None
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: app._openapi.__wrapped__(), range(4))
    assert others == [first] * 3


def test_wrong_routes_get_problem_documents_too(client):
    assert_problem(client.get("/nothing"), 404, "not_found")
    assert_problem(client.get("/predict"), 405, "method_not_allowed")


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST", "127.0.0.1", "127.8.8.8", "::1"])
def test_loopback_names(host):
    assert is_loopback(host)


@pytest.mark.parametrize("host", ["", "0.0.0.0", "::", "localhost.example", "127.0.0.1.example"])
def test_other_names(host):
    assert not is_loopback(host)


def test_other_hosts_and_pages_are_refused_unless_no_auth(connect):
    client, open_client = connect(), connect(no_auth=True)
    for headers in ({"host": "line.example"}, {"host": "["}, {"origin": "http://page.example"}):
        assert_problem(client.post("/predict", json=ROW, headers=headers), 403, "forbidden")
        assert open_client.post("/predict", json=ROW, headers=headers).status_code == 200
    for headers in ({"host": "[::1]:8000"}, {"origin": "http://127.0.0.1:8000"}):
        assert client.post("/predict", json=ROW, headers=headers).status_code == 200


def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length(connect):
    client = connect(max_body_bytes=100)
    body = json.dumps(ROW).encode().ljust(101)
    for path in ("/predict", "/predict/batch", "/constraints/preview"):
        assert_problem(client.post(path, content=body), 413, "too_large")
        assert_problem(client.post(path, content=iter([body])), 413, "too_large")
    assert client.post("/predict", content=iter([body[:50], body[50:100]])).status_code == 200
