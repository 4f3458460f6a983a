"""Fits, serves and predicts with an installed demur, in the current folder, as a user would."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

from sklearn.datasets import load_breast_cancer

import demur

DEMUR = Path(sys.executable).with_name("demur")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(method: str, url: str, body: Any = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with DIRECT.open(request, timeout=60) as answer:
        content = answer.read()
        return json.loads(content) if "json" in answer.headers["Content-Type"] else content


def wait_for(server: subprocess.Popen[bytes], url: str) -> None:
    for _ in range(600):
        assert server.poll() is None, "The server stopped."
        try:
            call("GET", f"{url}/readyz")
            return
        except OSError:
            time.sleep(0.1)
    raise TimeoutError("The server never became ready.")


def main() -> None:
    assert Path(demur.__file__).is_relative_to(sys.prefix), f"{demur.__file__} is not installed."
    table = load_breast_cancer(as_frame=True).frame
    table.to_csv("table.csv", index=False)
    fit = ["fit", "table.csv", "--target", "target", "--out", "model", "--members", "4"]
    subprocess.run([DEMUR, *fit], check=True)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([DEMUR, "serve", "model", "--port", str(port)]) as server:
        try:
            wait_for(server, url)
            policy = {"constraints": [{"rate": "error", "max": 0.1}]}
            revision = call("PUT", f"{url}/constraints", policy)["revision"]
            row = table.iloc[0].drop("target").to_dict()
            decision = call("POST", f"{url}/predict", {"features": row})
            assert (decision["id"], decision["revision"]) == (1, revision), decision
            assert set(decision["probabilities"]) == {"0", "1"}, decision
            assert call("GET", f"{url}/decisions/1")["features"] == row
            assert b"<html" in call("GET", f"{url}/docs")
            assert b"static/console/main.js" in call("GET", f"{url}/")
            assert b"Chart.js" in call("GET", f"{url}/static/console/vendor/chart.js")
        finally:
            server.terminate()
    print("The installed demur fits, serves and predicts.")


if __name__ == "__main__":
    main()
