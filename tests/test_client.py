import threading
from itertools import islice

import httpx
import numpy as np
import pandas as pd
import pytest

import demur
from demur.errors import CursorAhead, StaleRevision
from tests.lines import IMPOSSIBLE, limits
from tests.servers import forked


class Lossy(httpx.HTTPTransport):
    """Every other request reaches the service, and its answer is lost."""

    sent = 0

    def handle_request(self, request):
        response = super().handle_request(request)
        self.sent += 1
        if self.sent % 2:
            response.read()
            raise httpx.ReadError("The line dropped.")
        return response


@pytest.fixture
def serve(bundle_dir, tmp_path):
    return lambda **options: forked(
        "serve", bundle_dir, "--db", f"sqlite:///{tmp_path}/line.db", **options
    )


def test_a_write_whose_answer_is_lost_is_stored_once(serve):
    with serve() as server, demur.Client(server.url, transport=Lossy(), trust_env=False) as client:
        assert client.predict({"x1": np.float32(0.5), "x2": pd.NA}, ref=np.int64(7))["id"] == 1
        assert client.put_constraints(limits(0.1), if_revision=1)["revision"] == 2
        batch = client.predict_batch(np.array([[0, np.nan], [1, 1]]), refs=["a", "b"])
        assert [each["id"] for each in batch] == [2, 3]
        assert client.record_outcomes({np.int64(2): "w1"}, by="gauge")[0]["id"] == 1
        [burn] = client.record_outcomes({1: "burn"}, note="at the gate", new_class=True)
        assert (burn["note"], client.new_classes()[0]["class"]) == ("at the gate", "burn")
        assert [each["ref"] for each in client.decisions()] == ["7", "a", "b"]
        assert [each["id"] for each in client.decisions(after=1, ref="b")] == [3]
        assert len([client.predict([0, 0]) for _ in islice(client.decisions(), 9)]) == 3
        assert client.constraints()["revision"] == client.monitor()["revision"] == 2


def test_a_refusal_is_raised_with_its_facts_and_never_retried(serve):
    with serve() as server, demur.Client(server.url, trust_env=False) as client:
        with pytest.raises(demur.PolicyRefused) as refused:
            client.put_constraints(IMPOSSIBLE)
        assert refused.value.code == "infeasible"
        assert client.preview(refused.value.facts["nearest"])["revision"] is None
        assert len(client.request("GET", "/constraints/refusals")["refusals"]) == 1
        with pytest.raises(StaleRevision):
            client.put_constraints(limits(0.1), if_revision=9)
        with pytest.raises(demur.InvalidInput) as invalid:
            client.predict({"x1": np.inf, "x2": 0})
        assert invalid.value.facts["field"] == "features.x1"


def test_following_outlasts_a_restart(serve):
    seen = []
    with serve() as server:
        client = demur.Client(server.url, retry_seconds=0, trust_env=False)
        client.predict([0, 0])
        log = client.follow("latest")
        client.predict([0, 0])
        assert next(log)["id"] == 2
        follower = threading.Thread(target=lambda: seen.extend(islice(log, 1500)), daemon=True)
        follower.start()
    with serve(port=server.port), demur.Client(server.url, trust_env=False) as writer:
        writer.predict_batch(np.zeros((1500, 2)))
        follower.join(60)
    assert [each["id"] for each in seen] == list(range(3, 1503))


def mocked(answer, **options):
    return demur.Client(transport=httpx.MockTransport(answer), trust_env=False, **options)


def test_a_proxys_error_is_retried_with_one_key_until_the_time_is_up():
    keys = []

    def answer(request):
        keys.append((request.headers["Idempotency-Key"], request.headers["Authorization"]))
        return httpx.Response(502, text="Bad Gateway")

    with pytest.raises(demur.Unreachable, match="502: Bad Gateway"):
        mocked(answer, key="secret\n", retry_seconds=0.3).predict([0, 0])
    assert len(keys) > 1 and set(keys) == {(keys[0][0], "Bearer secret")}


def test_a_page_in_place_of_an_answer_is_an_error_of_ours():
    with pytest.raises(demur.DemurError, match="answered 200: Log in"):
        mocked(lambda _: httpx.Response(200, html="Log in")).predict([0, 0])


def test_another_database_ends_the_following():
    ledgers = iter("ab")
    page = {"decisions": [{"id": 1}], "next": 1}
    log = mocked(lambda _: httpx.Response(200, json=page | {"ledger": next(ledgers)})).follow()
    assert next(log) == {"id": 1}
    with pytest.raises(CursorAhead, match="another database"):
        next(log)
