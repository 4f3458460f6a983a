"""docker-compose.yml's topology as plain processes: its set-up script, replicas and proxy.

Only the addresses and paths differ from those that the containers are given.
"""

import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import httpx
import pytest
import yaml

from demur.demos import three_classes
from demur.model.bundle.storage import save_bundle
from tests.images import is_healthy
from tests.inspection import audit_all, inspect, parts
from tests.servers import environment, forked, free_port, wait_until

ROOT = Path(__file__).parents[2]
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
ROW = {"features": {"x1": 0.5, "x2": -1}}

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not NGINX, reason="nginx is not installed.")]


def set_up(variables):
    """What the set-up script prints."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = environment(**variables, PATH=path)
    return subprocess.check_output(["sh", ROOT / "deploy/setup.sh"], env=env, text=True)


@contextmanager
def proxy(folder, replicas, trainer_port, patience="120s"):
    port, config = free_port(), (ROOT / "deploy/nginx.conf").read_text()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    changes = {
        "listen 8080": f"listen 127.0.0.1:{port}",
        "http {": "http {" + "".join(f"{kind}_temp_path {kind};" for kind in kinds),
        **{f"replica-{n}:8000": f"127.0.0.1:{each.port}" for n, each in enumerate(replicas, 1)},
        "trainer:8000": f"127.0.0.1:{trainer_port}",
        "proxy_read_timeout 120s": f"proxy_read_timeout {patience}",
    }
    for old, new in changes.items():
        assert old in config
        config = config.replace(old, new)
    (folder / "nginx.conf").write_text(config)
    command = [NGINX, "-p", folder, "-c", "nginx.conf", "-g", "daemon off; pid nginx.pid;"]
    with (
        subprocess.Popen(command) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        try:
            wait_until(lambda: process.poll() is not None or (folder / "nginx.pid").exists())
            yield client
        finally:
            process.terminate()


@contextmanager
def steady_load(client):
    """Gives the list that the answers go to. No request is tried twice, and none may fail."""
    answers, numbers, stop = [], count(), threading.Event()

    def predict():
        while not stop.is_set():
            headers = {"Idempotency-Key": f"part-{next(numbers)}"}
            answers.append(client.post("/predict", json=ROW, headers=headers))

    with ThreadPoolExecutor(8) as pool:
        callers = [pool.submit(predict) for _ in range(8)]
        try:
            yield answers
        finally:
            stop.set()
        for caller in callers:
            caller.result()


def test_the_line_outlives_each_replica(cluster, tmp_path):
    variables = {"DEMUR_DB": cluster.url, "DEMUR_MODEL": str(tmp_path / "line")}
    key = set_up(variables).splitlines()[-1]
    assert set_up(variables) == ""  # A second `up` keeps the model and the key.

    with ExitStack() as stack:

        def start(port=None):
            return stack.enter_context(forked("serve", port=port, env=variables))

        first, second = start(), start()
        client = stack.enter_context(proxy(tmp_path, (first, second), free_port()))
        assert client.get("/readyz").is_success
        assert client.post("/predict", json=ROW).status_code == 401
        client.headers["Authorization"] = f"Bearer {key}"
        policy = {"constraints": [{"rate": "error", "max": 0.05}]}
        assert client.put("/constraints", json=policy).json()["author"] == "operator"
        too_large = client.post("/predict/batch", content=bytes(33 * 2**20))
        assert (too_large.status_code, too_large.json()["code"]) == (413, "too_large")

        with steady_load(client) as answers:

            def let_work():
                target = len(answers) + 100
                wait_until(lambda: len(answers) >= target)

            let_work()
            assert is_healthy(first)
            first.kill()
            assert not is_healthy(first)
            first = start(first.port)
            # Until nginx sends it work again.
            wait_until(lambda: re.search(r"demur_commits_total [1-9]", metrics(first, key)))
            second.process.terminate()
            assert second.process.wait(60) == 0
            let_work()

        assert {answer.status_code for answer in answers} == {200}
        ids = sorted(answer.json()["id"] for answer in answers)
        assert ids == list(range(1, client.get("/decisions?after=latest").json()["next"] + 1))

        first.kill()
        nobody = client.post("/predict", json=ROW, headers={"Idempotency-Key": "late"})
        assert (nobody.status_code, nobody.json()["code"]) == (503, "overloaded")
        assert nobody.headers["Retry-After"] == "1"


def test_a_retraining_reaches_the_trainer_and_is_waited_for(shared_fit, database_url, tmp_path):
    trainer = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["trainer"]
    assert trainer["command"] == ["serve", "--host", "0.0.0.0"]
    save_bundle(shared_fit(three_classes.sample(400, seed=0), keep_rows=True), tmp_path / "line")
    variables = {"DEMUR_DB": database_url, "DEMUR_MODEL": str(tmp_path / "line")}
    with (
        forked("serve", env=variables | {"DEMUR_TRAIN": "false"}) as replica,
        forked("serve", env=variables) as trainer,
        # Whatever has no time-out of its own runs out at once.
        proxy(tmp_path, (replica, replica), trainer.port, patience="1ms") as client,
    ):
        client.timeout = 600
        audit_all(replica.client, 0.2)
        inspect(replica.client, parts(400, seed=1))
        tried = client.post("/recalibrate", json={"retrain": True, "dry_run": True})
        assert tried.is_success and tried.json()["recalibration"]["retrained"], tried.text
        assert client.get("/statement").is_success
        trainer.kill()
        applied = client.post("/recalibrate", json={"apply": tried.json()["dry_run_id"]})
        assert applied.json()["model"] == tried.json()["model"]


def metrics(replica, key):
    return replica.client.get("/metrics", headers={"Authorization": f"Bearer {key}"}).text
