import json
import shlex
import signal

from tests.servers import running


def test_the_demo_is_certified_its_requests_work_and_it_leaves_nothing(tmp_path):
    with running("demo", env={"TMPDIR": str(tmp_path)}) as server:
        [limit] = server.client.get("/constraints").json()["result"]["constraints"]
        assert limit["guarantee"] == "certified"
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
