import json
import shlex
import signal

import pytest

from tests.servers import forked, running, wait_until


def test_the_demo_is_certified_its_requests_work_and_it_leaves_nothing(tmp_path):
    with forked("demo", "--no-traffic", env={"TMPDIR": str(tmp_path)}) as server:
        [limit] = server.client.get("/constraints").json()["result"]["constraints"]
        assert limit["guarantee"] == "certified"
        assert server.client.get("/decisions").json()["decisions"] == []
        statuses = []
        for line in server.output().splitlines():
            if line.startswith("curl "):
                words = shlex.split(line)
                if words[1] == "-X":
                    response = server.client.request(*words[2:4], json=json.loads(words[-1]))
                else:
                    response = server.client.get(words[1])
                statuses.append(response.status_code)
        assert statuses == [200, 200, 409, 200, 200]
        assert list(tmp_path.glob("demur-*"))
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    assert not list(tmp_path.glob("demur-*"))


@pytest.mark.slow  # A second fit, from cold.
def test_the_demos_traffic_is_marked_as_simulated_and_gives_live_rates(tmp_path):
    with running("demo", env={"TMPDIR": str(tmp_path)}) as server:
        get = server.client.get
        wait_until(lambda: get("/monitor").json()["constraints"][0]["rows"] > 200)
        assert get("/monitor").json()["constraints"][0]["observed"] < 0.15
        assert {each["by"] for each in get("/outcomes").json()["outcomes"]} == {"simulated"}
        [later] = get("/decisions?after=latest&wait=30&limit=1").json()["decisions"]
        assert later["ref"].startswith("simulated-")


def test_a_drift_needs_traffic(demur):
    status, _, messages = demur("demo", "--drift", "--no-traffic")
    assert status == 1 and "leave out --no-traffic" in messages


@pytest.mark.slow  # Another fit.
def test_the_drifting_demo_keeps_an_account(tmp_path):
    with running("demo", "--drift", env={"TMPDIR": str(tmp_path)}) as server:
        wait_until(lambda: server.client.get("/budget").json()["limits"][0]["audits"], pause=0.5)
        assert "(running, with an allowance of" in server.output()
