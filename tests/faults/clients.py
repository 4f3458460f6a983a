"""Clients that predict, inspect, change the limits and follow the log, as the manual says to."""

import time
from itertools import count
from random import Random

import httpx
import orjson

from tests.faults.accounts import LIMITS
from tests.faults.history import Exchange, digest

_PATIENCE_SECONDS = 120
_REPEAT_SHARE = 0.1
# The last is enough for the queue that a replica keeps for large batches.
_ROWS = (1,) * 12 + (5, 5, 20, 150)


class Surprise(Exception):
    """An answer that no fault excuses, or none at all."""


class Missing(Surprise):
    """What was asked about is not there."""


class Client:
    """Sends each attempt to any replica, and tries again after a 503 or a broken connection."""

    def __init__(self, name, urls, seed):
        self.name = name
        self.random = Random(f"{seed} {name}")
        self._urls = urls
        self._http = httpx.Client(timeout=60, trust_env=False)

    def close(self):
        self._http.close()

    def call(self, method, path, **options):
        """The answer, and how many attempts it took."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for attempt in count(1):
            try:
                answer = self._http.request(
                    method, self.random.choice(self._urls) + path, **options
                )
            except httpx.TransportError:
                pass
            else:
                if answer.status_code == 200:
                    return orjson.loads(answer.content), attempt
                if answer.status_code != 503:
                    kind = Missing if answer.status_code in (404, 410) else Surprise
                    raise kind(f"{method} {path} got {answer.status_code}: {answer.text}")
            if time.monotonic() > deadline:
                break
            time.sleep(min(0.005 * attempt, 0.2))
        raise Surprise(f"{method} {path} got no answer in {_PATIENCE_SECONDS} s.")

    def write(self, method, path, key, request):
        """Some answers are treated as lost on the way, and asked for again."""
        options = {"json": request, "headers": {"Idempotency-Key": key}}
        sent = time.monotonic()
        answer, attempts = self.call(method, path, **options)
        exchange = Exchange(request, answer, sent, time.monotonic(), attempts)
        if self.random.random() < _REPEAT_SHARE:
            exchange.repeat, _ = self.call(method, path, **options)
        return exchange

    def read_all(self, path, name, cursor=0):
        """Every entry of a paged list."""
        entries = []
        while True:
            page, _ = self.call("GET", path, params={"after": cursor, "limit": 100})
            if not page[name]:
                return entries
            entries += page[name]
            cursor = page["next"]


def predict(client, history, stop, pause):
    """Single rows and batches, for a model of the three classes in a plane."""
    random = client.random
    for number in count():
        if stop.wait(random.uniform(0, 2 * pause)):
            return
        key = f"{client.name}-{number}"
        items = [
            {"features": {"x1": random.gauss(0, 3), "x2": random.gauss(0, 3)}, "ref": f"{key}.{i}"}
            for i in range(random.choice(_ROWS))
        ]
        if len(items) == 1:
            exchange = client.write("POST", "/predict", key, items[0])
        else:
            exchange = client.write("POST", "/predict/batch", key, {"items": items})
        history.predictions.append(exchange)


def put(client, history, stop, pause):
    """Limits far enough apart that the rules answer many rows differently."""
    for number in count():
        if stop.wait(client.random.uniform(0, 2 * pause)):
            return
        key = f"{client.name}-{number}"
        limit = {"rate": "error", "max": client.random.uniform(0.02, 0.15)}
        policy = {"constraints": [limit], "guarantee": "estimated", "note": key}
        history.puts.append(client.write("PUT", "/constraints", key, policy))


def put_running(client, history, stop, pause, **more):
    """Limits that are renamed, dropped and taken up again, under changing audit shares."""
    random = client.random
    for number in count():
        key = f"{client.name}-{number}"
        limits = [
            each | {"max": random.uniform(0.04, 0.15), "name": f"{each['rate']}{number % 2}"}
            for each in random.sample(LIMITS, random.choice((1, 1, 2)))
        ]
        guarantee = "estimated" if number % 5 == 4 else "running"
        audit = random.choice((0.1, 0.3, 0.5))
        policy = {"constraints": limits, "guarantee": guarantee, "audit": audit, "note": key}
        policy |= more if guarantee == "running" else {}
        history.puts.append(client.write("PUT", "/constraints", key, policy))
        if stop.wait(random.uniform(0, 2 * pause)):
            return


def inspect(client, history, stop, pause):
    """Reports on most held parts at once. Some it gets to late, or never, and some it corrects."""
    random, done, held = client.random, 0, []
    for number in count():
        if stop.wait(random.uniform(0, 2 * pause)):
            return
        exchanges = history.predictions[done:]
        done += len(exchanges)
        new = [each for exchange in exchanges for each in exchange.decisions if each["hold"]]
        held += new
        prompt = [each for each in new if random.random() < 0.9]
        again = random.sample(held[-1000:], min(len(held), 5))
        for part, decisions in enumerate((prompt, again)):
            outcomes = [{"id": each["id"], "class": _truth(random, each)} for each in decisions]
            if not outcomes:
                continue
            key = f"{client.name}-{number}-{part}"
            try:
                exchange = client.write("POST", "/outcomes", key, {"outcomes": outcomes})
            except Missing:
                if min(each["id"] for each in outcomes) > len(history.log):  # So not pruned.
                    raise
            else:
                history.outcomes += exchange.answer["outcomes"]


def _truth(random, decision):
    chances = decision["probabilities"]
    return random.choices(list(chances), [each + 0.03 for each in chances.values()])[0]


def poll(client, history, writers_done, pause):
    """Stay at the end of the log, where a late commit would be missed."""
    seen, cursor = [], 0
    history.polls.append(seen)
    while True:
        last_round = writers_done.is_set()
        query = {"after": cursor, "limit": 1000, "wait": 0 if last_round else 1}
        page, _ = client.call("GET", "/decisions", params=query)
        seen += map(digest, page["decisions"])
        cursor = page["next"]
        if last_round and not page["decisions"]:
            return
        time.sleep(client.random.uniform(0, 2 * pause))
