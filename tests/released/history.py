"""Takes a line through everything that leaves a row in its database."""

import base64
import subprocess
from contextlib import closing
from datetime import UTC, datetime

from demur.ledger.engine.database import Database
from demur.ledger.schema import tallies
from tests.drawn import plate, saved
from tests.lines import IMPOSSIBLE, limits
from tests.receivers import receiving
from tests.servers import DEMUR, environment, running, wait_until

ESCAPES = {"name": "escapes", "rate": "confusion", "class": ["crack", "dent"], "as": "ok"}
BALANCE = [{"rate": "error", "class": "crack"}, {"rate": "error", "class": "dent", "weight": -1}]
# Between them they store each kind of rule.
POLICIES = [
    {
        "constraints": [ESCAPES | {"max": 0.08, "fixed": True}, {"rate": "review", "max": 0.6}],
        "costs": {"reject": 0.2, "extra_class": 0.15},
        "note": "Größe, =1+1 and <b>",
    },
    {"constraints": [{"terms": BALANCE, "max": 0}], "guarantee": "estimated"},
    limits(0.05, criterion="learned"),
    limits(0.1, priors={"crack": 0.1, "dent": 0.1, "ok": 0.8}, posterior="ensemble"),
    {
        "options": [["crack"], ["dent"], ["ok"], ["crack", "dent"], ["crack", "dent", "ok"]],
        "costs": {"matrix": [[0, 1, 1], [1, 0, 1], [9, 3, 0], [0.2, 0.2, 1], [0.5, 0.5, 0.5]]},
        "constraints": [],
    },
    {"constraints": [{"rate": "error", "max": 0.1, "per": "shift"}]},
]
RUNNING = limits(0.02, guarantee="running", audit=1.0)
PAGES = [
    "/constraints",
    "/constraints/history",
    "/constraints/refusals",
    "/schedule",
    "/schedule?status=cancelled",
    "/decisions?limit=1000",
    "/decisions?limit=1000&pending=true",
    "/outcomes?limit=1000",
    "/outcomes/new-classes",
    "/reviews/agreement",
    "/shadow/history",
    "/alarms",
    "/model",
    "/whoami",
]
REPEATED = {"Idempotency-Key": "released"}


def live_through(url, bundle, rows):
    """What the line answered at the end. `rows` yields pairs of features and their true class."""

    def demur(*arguments):
        command = [*DEMUR, *arguments, "--db", url]
        return subprocess.check_output(command, env=environment(), text=True).strip()

    key = demur("keys", "create", "line-3", "--role", "operate")
    revoked_key = demur("keys", "create", "line-2", "--role", "predict")
    demur("keys", "revoke", "line-2")
    with running("serve", bundle, "--db", url) as server:
        server.client.headers["Authorization"] = f"Bearer {key}"
        line = Line(server.client, rows)
        first_model = line.call("GET", "/model")["id"]
        line.decide(5)
        demur("prune", "--before", datetime.now(UTC).isoformat())
        with receiving() as receiver:
            demur("webhooks", "add", "mes", receiver.url, "--event", "revision")
            line.change_limits()
            wait_until(lambda: receiver.requests)
            receiver.status = 410  # So that no test of this database ever calls that port.
            line.call("PUT", "/constraints", RUNNING | {"learn": True})
            wait_until(lambda: line.call("GET", "/alarms?open=true")["alarms"])
        line.learn()
        demur("deploy", first_model)
        since = line.call("PUT", "/constraints", limits(0.1, audit=1.0))["at"]
        line.inspect(line.decide(200))
        for dry_run in (True, False):
            asked = {"since": since, "policy": limits(0.2), "dry_run": dry_run}
            line.call("POST", "/recalibrate", asked)
        demur("deploy", first_model, "--shadow")
        line.decide(10)
        line.call("POST", "/shadow/promote")
        line.review_as_a_team()
        line.raise_alarms()
        line.call("POST", "/constraints/2/restore")
        # A period's decisions are tallied once a later period has one.
        wait_until(lambda: line.decide(1) and has_tallies(url), seconds=120, pause=3)
        line.decide(40)
        repeat = line.repeatable()
        answers = line.answers()
        server.process.terminate()
        assert server.process.wait(60) == 0
    return {"key": key, "revoked_key": revoked_key, "repeat": repeat, **answers}


def has_tallies(url):
    with closing(Database(url)) as database, database.read() as connection:
        return connection.execute(tallies.select()).first()


class Line:
    def __init__(self, client, rows):
        self.client, self.rows = client, rows

    def call(self, method, path, body=None):
        response = self.client.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def decide(self, count):
        """The true class of each new decision, by its id."""
        rows = [next(self.rows) for _ in range(count)]
        items = [
            {"features": features, "ref": f"Teil-{i}", "context": {"lot": f"L{i % 3}"}}
            for i, (features, _) in enumerate(rows)
        ]
        decisions = self.call("POST", "/predict/batch", {"items": items})["decisions"]
        return {each["id"]: truth for each, (_, truth) in zip(decisions, rows, strict=True)}

    def inspect(self, classes):
        outcomes = [{"id": id, "class": truth, "by": "gauge 2"} for id, truth in classes.items()]
        self.call("POST", "/outcomes", {"outcomes": outcomes})

    def change_limits(self):
        for policy in POLICIES:
            self.call("PUT", "/constraints", policy)
            self.decide(30)
        assert self.client.put("/constraints", json=IMPOSSIBLE).status_code == 409
        for at in (datetime.now(UTC).isoformat(), "2998-01-01T00:00:00Z", "2999-01-01T00:00:00Z"):
            self.call("POST", "/schedule", {"at": at, "policy": limits(0.15)})
        self.call("DELETE", "/schedule/2")
        wait_until(lambda: self.call("GET", "/schedule/1")["status"] == "applied")

    def learn(self):
        """Until a learned model has decided some parts."""
        for _ in range(6):
            self.inspect(self.decide(110))
            self.call("GET", "/budget?wait=60")
            if self.call("GET", "/constraints")["cause"] == "learn":
                break
        else:
            raise AssertionError(self.call("GET", "/learning"))
        self.call("PUT", "/constraints", RUNNING)
        self.inspect(self.decide(20))
        self.call("GET", "/budget?wait=60")

    def review_as_a_team(self):
        """A picture, a new class, a second inspection and a claim that is still open."""
        self.call("PUT", "/constraints", limits(0.1, audit=1.0, recheck=1.0))
        image = base64.b64encode(saved(plate(True, 0))).decode()
        part = self.call("POST", "/predict", {"features": next(self.rows)[0], "image": image})
        found = {"id": part["id"], "class": "burn mark", "new_class": True, "note": "A brown ring."}
        for more in ({"by": "bench 1"}, {"by": "bench 2", "recheck": True}):
            self.call("POST", "/outcomes", {"outcomes": [found | more]})
        self.call("POST", "/reviews/claim", {"by": "bench 1", "limit": 2})

    def raise_alarms(self):
        """One that is acknowledged and one that is open, from wrong outcomes; one is corrected."""
        self.call("GET", "/monitor")
        for alarm in self.call("GET", "/alarms?open=true")["alarms"]:
            self.call("POST", f"/alarms/{alarm['id']}/acknowledge")
        self.call("PUT", "/constraints", limits(0.1, audit=1.0))
        for acknowledge in (True, False):
            classes = self.decide(30)
            self.inspect({id: "ok" if truth != "ok" else "dent" for id, truth in classes.items()})
            [alarm] = wait_until(lambda: self.call("GET", "/alarms?open=true")["alarms"])
            if acknowledge:
                self.call("POST", f"/alarms/{alarm['id']}/acknowledge")
        self.inspect(dict([classes.popitem()]))

    def repeatable(self):
        response = self.client.post(
            "/predict", json={"features": next(self.rows)[0]}, headers=REPEATED
        )
        return {"body": response.request.content.decode(), "answer": response.json()}

    def answers(self):
        pages = {path: self.call("GET", path) for path in PAGES}
        corrected = pages["/outcomes?limit=1000"]["outcomes"][-1]["decision"]
        models = {each["model"] for each in pages["/constraints/history"]["revisions"]}
        for path in (f"/decisions/{corrected}", *(f"/models/{id}" for id in sorted(models))):
            pages[path] = self.call("GET", path)
        return {"pages": pages, "export": self.client.get("/decisions/export").text}
