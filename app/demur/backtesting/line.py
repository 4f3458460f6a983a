"""A line on a temporary database, with the service's background tasks called in turn.

Nothing here waits on a clock or a thread, so one seed gives one run.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from demur.backtesting.parts import PartsToPlay
from demur.backtesting.run import LineEvent, Played, Record
from demur.errors import DemurError
from demur.ledger.control.alarms import last_alarm, list_alarms
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.head import lock_head
from demur.ledger.log.outcomes import Finding, add_outcomes
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.running.account import State
from demur.service.active import Active, Snapshot
from demur.service.budget.bookkeeper import Bookkeeper
from demur.service.budget.report import read_report
from demur.service.models.building import refit
from demur.service.models.pipeline import Pipeline
from demur.service.models.refits import Refits
from demur.service.monitor.monitor import Monitor
from demur.service.predict.decider import Decider
from demur.service.predict.requests import DecisionRequest, Item
from demur.service.revisions.solver import Solver
from demur.service.startup import seed_line
from demur.settings import Settings

_WATCH_EVERY = 100  # Parts between two passes of the monitor.
_RETRY_AFTER = 500  # Parts after a refit that failed.

logger = logging.getLogger("demur")


def play_line(
    model: Model,
    policy: Policy,
    parts: PartsToPlay,
    *,
    delay: int,
    batch: int,
    seed: int,
    progress: Callable[[float], None],
) -> Record:
    """Parts are decided in batches. A held one is answered once `delay` more have been decided."""
    with temporary_line(model, policy, parts, seed) as line:
        for first in range(0, len(parts), batch):
            places = range(first, min(first + batch, len(parts)))
            line.decide(places)
            line.inspect(places.stop - delay)
            line.react(places)
            progress(places.stop / len(parts))
        return line.finish()


@contextmanager
def temporary_line(
    model: Model, policy: Policy, parts: PartsToPlay, seed: int
) -> Iterator["_Line"]:
    with TemporaryDirectory(prefix="demur-backtest-") as folder:
        settings = Settings.load(db=f"sqlite:///{Path(folder) / 'line.db'}")
        with closing(Database(settings.db, settings.db_seconds)) as database:
            database.skip_syncing()
            migrate(database)
            seed_line(database, model, policy, settings.solve_seconds)
            yield _Line(settings, database, policy, parts, seed)


class _Line:
    """The decision on the part at place i has the id i + 1."""

    def __init__(
        self, settings: Settings, database: Database, policy: Policy, parts: PartsToPlay, seed: int
    ) -> None:
        self._database, self._policy, self._parts = database, policy, parts
        self._active = active = Active(database)
        self._decider = Decider(database, active, audit_seed=seed)
        self._bookkeeper = Bookkeeper(database, parts=settings.audit_parts)
        pipeline = Pipeline(Solver(database, settings.solve_seconds), active)
        self._refits = Refits(active, pipeline, partial(refit, settings))
        # Under running limits alone its alarms change nothing, unless they hold the line.
        is_watched = policy.on_alarm == "hold" or not all(
            map(policy.is_running, policy.constraints)
        )
        self._monitor = Monitor(database, active, settings.audit_hours) if is_watched else None
        self._record = Record(policy)
        self._waiting: deque[Finding] = deque()
        self._last_alarm = self._next_refit = 0

    def decide(self, places: range) -> None:
        snapshot = self._active.refresh()  # A stale one would draw the audits twice.
        items = [Item(self._parts.features(place)) for place in places]
        [reply] = self._decider.decide([DecisionRequest(items, "batch")]).replies
        if isinstance(reply, Exception):
            raise reply
        known, state = snapshot.model.classes, _state(snapshot)
        self._record.revisions[snapshot.revision] = snapshot.policy, known
        for place, decision in zip(places, map(orjson.loads, reply), strict=True):
            classes, truth = tuple(decision["classes"]), self._parts.truths[place]
            played = Played(classes, decision["audit"], decision["hold"], snapshot.revision, state)
            self._record.decisions.append(played)
            if decision["hold"]:
                is_new = truth not in known
                self._waiting.append(Finding(decision["id"], None, truth, None, new_class=is_new))

    def inspect(self, last: int) -> list[Finding]:
        """Record the true classes of the held parts, up to the decision `last`."""
        findings = []
        while self._waiting and self._waiting[0].decision <= last:
            findings.append(self._waiting.popleft())
        if findings:
            with self._database.write() as connection:
                lock_head(connection)
                add_outcomes(connection, findings, None)
        return findings

    def react(self, places: range) -> None:
        """Post the accounts, look for alarms, and refit if that is due."""
        row, is_last = int(self._parts.rows[places[-1]]), places.stop == len(self._parts)
        self._bookkeeper.post()
        if is_last or places.start // _WATCH_EVERY < places.stop // _WATCH_EVERY:
            self._watch(row)
        if self._policy.learn and not is_last and places.stop >= self._next_refit:
            self._learn(row, places.stop)

    def finish(self) -> Record:
        with self._database.read() as connection:
            report = read_report(connection)
        for each in report.limits:
            self._record.allowances[each.name] = each.allowance + report.most_in_flight
        return self._record

    def _watch(self, row: int) -> None:
        if self._monitor is None:
            return
        self._monitor.check()
        with self._database.read() as connection:
            new = range(self._last_alarm + 1, last_alarm(connection) + 1)
            alarms = list_alarms(connection, new, len(new))
        self._last_alarm = new.stop - 1
        self._record.events += [
            LineEvent(row, "alarm", each.name, each.detail)
            for each in alarms
            if each.kind == "constraint"
        ]

    def _learn(self, row: int, decided: int) -> None:
        try:
            made = self._refits.run_if_due(pauses=False)
        except Exception as error:  # The service would go on too, with the model that it has.
            if not isinstance(error, DemurError):
                logger.exception("refit failed")
            self._next_refit = decided + _RETRY_AFTER
            self._record.events.append(LineEvent(row, "refit", "failed", str(error)))
            return
        if made:
            self._record.events.append(LineEvent(row, "refit", made.result, made.detail))


def _state(snapshot: Snapshot) -> State:
    states = {each.state for each in snapshot.state.settings}
    return (
        "screening" if "screening" in states else "tightened" if "tightened" in states else "normal"
    )
