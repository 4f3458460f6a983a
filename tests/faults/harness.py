"""Runs replicas and clients, breaks things, and writes down all that happened.

After etcd's robustness tests: real processes, faults at random moments, and the checks afterwards.
"""

import math
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from random import Random
from tempfile import NamedTemporaryFile

import httpx
import numpy as np
import orjson
from threadpoolctl import threadpool_limits

from demur.deciding.batch import Batch
from demur.deciding.decisions import decide_batch
from demur.errors import StorageUnavailable
from demur.ledger.control.budget import read_budget
from demur.ledger.engine.database import Database
from demur.ledger.log.pruning import prune_through
from demur.ledger.log.reading import read_decisions
from demur.ledger.schema import MAX_ID
from demur.service.active import load_snapshot
from demur.service.webhooks.registry import add_webhook, describe_webhooks
from tests.faults import clients
from tests.faults.history import History
from tests.faults.replicas import Replica
from tests.receivers import receiving
from tests.servers import wait_until

_AUDIT_PARTS = 300  # So that some outcomes come after their audits are overdue.
_LEAST_CORRECTIONS = 30
_SPELL_KILLS = 100


@dataclass(frozen=True)
class Plan:
    """A run goes on until it has had all of these.

    restarts  of PostgreSQL, spread among the kills; the first and every other one is a crash
    planted   a name from `tests.faults.planted`: a bug for the replicas to have
    pause     the mean time between one predicting client's requests, in seconds
    running   the limits are running ones, parts are inspected, and the log is pruned
    learning  as `running`, with `learn` on and a webhook. The bundle must keep its rows
    minutes   after which no more is broken, even if kills are left
    """

    kills: int
    decisions: int
    restarts: int = 0
    revisions: int = 5
    replicas: int = 2
    predictors: int = 8
    pause: float = 0.02
    planted: str | None = None
    running: bool = False
    learning: bool = False
    seed: int = 0
    minutes: float = math.inf


def run(plan, bundle, database_url, cluster=None):
    """The history of one run on an empty database, which `cluster` must hold if it is restarted."""
    history = History()
    stop, writers_done = threading.Event(), threading.Event()
    variables = {"DEMUR_AUDIT_PARTS": str(_AUDIT_PARTS)}
    with ExitStack() as stack:
        # Starting pg_ctl forks, and so ends OpenBLAS's threads. A replay using them would hang.
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        policy = stack.enter_context(NamedTemporaryFile(suffix=".json", buffering=0))
        policy.write(b'{"constraints": []}')  # With none stated, every part would be held.
        arguments = ["serve", bundle, "--db", database_url, "--constraints", policy.name]
        replicas, probe = [], stack.enter_context(httpx.Client(trust_env=False))
        for _ in range(plan.replicas):  # All at once, so that they race to set the database up.
            log = stack.enter_context(NamedTemporaryFile())
            replicas.append(Replica(arguments, plan.planted, log.name, probe, **variables))
            stack.callback(replicas[-1].kill)
        for replica in replicas:
            wait_until(replica.is_ready, seconds=180)
        urls = [replica.url for replica in replicas]
        database = stack.enter_context(closing(Database(database_url)))

        def start(work, number, until, pause, **more):
            client = clients.Client(f"{work.__name__}{number}", urls, plan.seed)
            task = (partial(work, **more), client, history, until, pause)
            thread = threading.Thread(target=_work, args=task, daemon=True)
            thread.start()
            return thread

        pollers = [start(clients.poll, n, writers_done, 0.03) for n in range(2)]
        put = clients.put_running if plan.running else clients.put
        more = {"learn": True} if plan.learning else {}
        if plan.learning:
            receiver = stack.enter_context(receiving())
            add_webhook(database, "harness", receiver.url, ["revision", "alarm"])
        pause = 8 if plan.learning else 0.8 if plan.running else 0.4
        writers = [start(put, n, stop, pause, **more) for n in range(2)]
        if plan.running:
            writers += [start(clients.inspect, 0, stop, 0.05)]
            writers += [start(_prune, 0, stop, 0.5, database=database)]
        writers += [start(clients.predict, n, stop, plan.pause) for n in range(plan.predictors)]
        try:
            _break_things(plan, history, replicas, cluster)
        finally:
            for threads, event in ((writers, stop), (pollers, writers_done)):
                event.set()
                for thread in threads:
                    thread.join()

        with closing(clients.Client("reader", urls, plan.seed)) as reader:
            history.log[history.pruned :] = reader.read_all(
                "/decisions", "decisions", history.pruned
            )
            reader.call("GET", "/budget", params={"wait": 30})
            history.revisions = reader.read_all("/constraints/history", "revisions")
        if plan.learning:
            wait_until(lambda: describe_webhooks(database)[0][-1] == "up to date", seconds=180)
            history.events = [
                orjson.loads(body) for *_, body in receiver.requests if body.endswith(b"}")
            ]
        with database.read() as connection:
            history.budget = read_budget(connection)
        _replay(database, history, history.log[history.pruned :])
    return history


def _prune(client, history, stop, pause, database):
    """Delete what the pollers have seen, once it is copied and replayed for the checks."""
    while not stop.wait(client.random.uniform(0, 2 * pause)):
        last = min(map(len, history.polls), default=0) - client.random.randrange(2 * _AUDIT_PARTS)
        with suppress(StorageUnavailable):
            with database.read() as connection:
                ids = range(len(history.log) + 1, last + 1)
                copies = list(read_decisions(connection, ids, "document").document)
            _replay(database, history, copies)
            history.log += copies
            history.pruned = prune_through(database, last)
    history.pruned = prune_through(database, 0)  # An outage may have hidden how far it got.


def _work(work, client, history, until, pause):
    with closing(client):
        try:
            work(client, history, until, pause)
        except Exception as error:
            history.surprises.append(f"{client.name}: {error!r}")


def _break_things(plan, history, replicas, cluster):
    random = Random(plan.seed)

    def let_work(condition):
        wait_until(lambda: history.surprises or condition(), seconds=600)

    def let_traffic_flow():
        """So that the fault finds requests under way on every replica."""
        target = len(history.predictions) + 3 * plan.predictors
        let_work(lambda: len(history.predictions) >= target)
        time.sleep(random.uniform(0, 0.3))

    end = time.monotonic() + 60 * plan.minutes
    while not history.surprises and time.monotonic() < end:
        kills, restarts = plan.kills - history.kills, plan.restarts - history.restarts
        if not kills and not restarts:
            break
        let_traffic_flow()
        if random.randrange(kills + restarts) < restarts:
            cluster.stop("fast" if history.restarts % 2 else "immediate")
            time.sleep(random.uniform(0, 0.5))
            cluster.start()
            history.restarts += 1
        else:
            exposed = _exposed(plan, history, replicas)
            everyone = kills >= len(exposed) and random.random() < 0.1
            victims = exposed if everyone else [random.choice(exposed)]
            for replica in victims:
                replica.kill()
            for replica in victims:
                replica.revive()
            history.kills += len(victims)
        for replica in replicas:  # Those that lived through a restart must recover unaided.
            wait_until(replica.is_ready, seconds=180)
    let_traffic_flow()
    let_work(lambda: history.answered >= plan.decisions and len(history.puts) >= plan.revisions)
    if plan.learning:
        let_work(lambda: len({each.decisions[0]["model"] for each in history.predictions}) > 1)
    if plan.running:
        let_work(lambda: history.pruned and history.corrections >= _LEAST_CORRECTIONS)
        let_work(lambda: any(each["reason"] == "screening" for each in history.log))


def _exposed(plan, history, replicas):
    """Kills come faster than a refit ends, so every other spell spares a replica that can train."""
    spares = plan.learning and len(replicas) > 1 and history.kills // _SPELL_KILLS % 2
    return replicas[1:] if spares else replicas


def _replay(database, history, log):
    """Decide these logged rows again, from nothing but the database."""
    with database.read() as connection:
        rows = read_decisions(connection, range(1, MAX_ID), "features")
    history.features |= dict(zip(rows.id.tolist(), rows.features, strict=True))
    model = None
    for version, run in groupby(log, lambda each: (each["revision"], each["step"])):
        snapshot, logged = load_snapshot(database, *version, model), list(run)
        model, ids = snapshot.model, [each["id"] for each in logged]
        batch = Batch.encode(model.schema, map(history.features.get, ids))
        audit = np.array([each["audit"] for each in logged])
        again = decide_batch(model, snapshot.steered, batch).for_line(
            *version, snapshot.state.warnings, audit, np.full(len(ids), snapshot.audit)
        )
        for first, second in zip(logged, again, strict=True):
            history.replays[first["id"]] = second | {"id": first["id"], "at": first["at"]}
