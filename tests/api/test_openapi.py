"""Schemathesis, against a real server. FUZZ_EXAMPLES and FUZZ_SEED make the run a wider one."""

import os
import subprocess
import sys

import pytest

from tests.lines import IMPOSSIBLE, ROW, limits
from tests.servers import environment, forked

pytestmark = pytest.mark.slow

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_headers_conformance,response_schema_conformance"
# A poll that is told to wait would only make the run long.
CONFIG = '[parameters]\n"query.wait" = 0\n'


def test_no_request_gets_a_500_or_an_undocumented_answer(bundle_dir, database_url, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    wide = "FUZZ_EXAMPLES" in os.environ
    with forked("serve", bundle_dir, "--db", database_url) as server:
        client = server.client
        client.post("/predict/batch", json={"items": [ROW] * 20}).raise_for_status()
        client.post("/schedule", json={"at": "2999-01-01T00:00:00Z", "policy": limits(0.1)})
        client.put("/constraints", json=IMPOSSIBLE)
        options = {
            "--checks": CHECKS,
            "--phases": "examples,coverage,fuzzing,stateful" if wide else "fuzzing",
            "--max-examples": os.environ.get("FUZZ_EXAMPLES", "8"),
            "--seed": os.environ.get("FUZZ_SEED", "0"),
            "--request-timeout": "300",  # What the service gives a report.
            "--generation-database": "none",
            "--suppress-health-check": "all",
        }
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += [f"{name}={value}" for name, value in options.items()]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=environment(NO_PROXY="127.0.0.1"),
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stdout + done.stderr + server.output()
        assert "generated" in done.stdout
        assert "Traceback" not in server.output()
