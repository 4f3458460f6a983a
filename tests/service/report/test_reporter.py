import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from demur.api.app import create_app
from demur.service.runtime.processes import ChildFailed
from demur.service.startup import prepare
from demur.settings import Settings
from tests.lines import ROW, limits
from tests.reports.subjects import Page
from tests.servers import wait_until


@pytest.fixture
def drawings(pool, monkeypatch):
    """Stands in for the drawing: a page is its revision's number, once the `gate` is open."""
    drawings = SimpleNamespace(started=[], gate=threading.Event(), fails=False)

    def draw(_seconds, _task, _files, revision):
        drawings.started.append(revision.revision)
        assert drawings.gate.wait(60)
        if drawings.fails:
            raise ChildFailed
        return b"%d" % revision.revision

    monkeypatch.setattr(pool, "run_once", draw)
    return drawings


def test_the_page_shows_the_active_revision(mixed_bundle_dir, mixed_model, pool, tmp_path):
    settings = Settings(db=f"sqlite:///{tmp_path / 'line.db'}", model=mixed_bundle_dir)
    prepare(settings)
    with TestClient(create_app(settings, pool), base_url="http://127.0.0.1:8000") as client:
        result = client.put("/constraints", json=limits(0.04)).json()["result"]
        response = client.get("/model/report")
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in response.headers["content-security-policy"]
    sections = Page(response.text).sections
    assert mixed_model.id in sections["head"] and "Revision 2" in sections["head"]
    assert f"{result['shares']['label']:.1%} get a label" in sections["summary"]
    assert f"{result['constraints'][0]['bound']:.2%}" in sections["summary"]


def test_a_page_is_drawn_once_for_each_revision_while_the_line_runs(client, drawings):
    with ThreadPoolExecutor(6) as pool:
        try:
            early = [pool.submit(client.get, "/model/report") for _ in range(3)]
            wait_until(lambda: drawings.started)
            client.post("/predict", json=ROW).raise_for_status()
            client.put("/constraints", json=limits(0.1)).raise_for_status()
            late = [pool.submit(client.get, "/model/report") for _ in range(3)]
        finally:
            drawings.gate.set()
    assert {each.result().status_code for each in early} == {200}
    assert [each.result().text for each in late] == ["2"] * 3
    assert (client.get("/model/report").text, drawings.started) == ("2", [1, 2])


def test_a_child_that_fails_is_not_remembered(client, drawings):
    drawings.gate.set()
    drawings.fails = True
    response = client.get("/model/report")
    assert (response.status_code, response.json()["code"]) == (503, "overloaded")
    drawings.fails = False
    assert client.get("/model/report").text == "1"
