"""Several people at once, on a service with several workers."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from demur.service.webhooks.registry import add_webhook
from tests.inspection import audit_all, inspect, parts
from tests.lines import limits
from tests.receivers import receiving
from tests.servers import running, wait_until

pytestmark = pytest.mark.slow


def test_edits_schedules_and_recalibrations_each_happen_once(bundle_dir, database_url, database):
    with (
        receiving() as receiver,
        running("serve", bundle_dir, "--db", database_url, "--workers", 2) as server,
        ThreadPoolExecutor(6) as people,
    ):
        secret, client = add_webhook(database, "mes", receiver.url, ["revision"]), server.client
        wait_until(lambda: server.output().count("worker started") == 2)

        def at_once(method, path, bodies, **headers):
            def send(body):  # Each on a connection of its own, which any worker may take.
                options = {"json": body, "headers": headers, "timeout": 120, "trust_env": False}
                return httpx.request(method, server.url + path, **options)

            return list(people.map(send, bodies))

        edits = [limits(0.1 + n / 100) for n in range(6)]
        answers = at_once("PUT", "/constraints", edits, **{"If-Match": '"1"'})
        assert sorted(each.status_code for each in answers) == [200] + [412] * 5

        due = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
        booking = {"at": due, "policy": limits(0.3)}
        answers = at_once("POST", "/schedule", [booking] * 6, **{"Idempotency-Key": "night"})
        assert {each.json()["id"] for each in answers} == {1}
        wait_until(lambda: client.get("/schedule/1").json()["status"] == "applied")

        audit_all(client, 0.3)
        inspect(client, parts(600, seed=1))
        answers = at_once("POST", "/recalibrate", [{}] * 2, **{"If-Match": '"4"'})
        assert sorted(each.status_code for each in answers) == [200, 412]

        history = client.get("/constraints/history?after=1").json()["revisions"]
        causes = [each["cause"] for each in history]
        assert causes == ["put", "schedule", "put", "recalibrate"]
        wait_until(lambda: len(receiver.events(secret)) == len(causes))
        assert [each["data"]["cause"] for each in receiver.events(secret)] == causes
