"""A worker's part in learning: it watches for a refit that is due, and runs it in a child."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from demur.errors import DemurError
from demur.ledger.control.learning import LearningState, read_learning, update_learning
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.times import now, stamp
from demur.service.active import Active
from demur.service.learning.learner import Learner, RefitLease, raise_alarm
from demur.service.learning.refit import can_train, train_successor
from demur.service.revisions.policies import Policies
from demur.service.runtime.lease import holding, is_training
from demur.service.runtime.periodic import Periodic
from demur.service.runtime.processes import ChildFailed, ProcessPool
from demur.service.runtime.serial import SerialExecutor
from demur.settings import Settings

NO_TRAINER = (
    'No replica can train. Start one that has PyTorch (pip install "demur[train]"), '
    "with DEMUR_TRAIN not set to false."
)
_LOOK_SECONDS, _POLL_SECONDS = 1.0, 0.1
_SEEN_EVERY, _GONE_AFTER = timedelta(seconds=10), timedelta(seconds=30)
_MOST_SECONDS = 3600
NICENESS = 10
_IDLE_SECONDS = 120  # A child's imports take seconds, so it is kept while refits come often.

logger = logging.getLogger("demur")


class Learning:
    def __init__(
        self, settings: Settings, database: Database, active: Active, policies: Policies
    ) -> None:
        self._settings, self._database, self._active = settings, database, active
        self._learner = Learner(database, active, self._train, policies.solve_giving_way)
        self._thread = SerialExecutor("learn")
        self._pool = ProcessPool(NICENESS)
        self._last_used: float | None = None
        self._lease: RefitLease | None = None
        self._untrained_since: float | None = None
        self._nudge = asyncio.Event()
        self.task = Periodic("learning", self._learn, _LOOK_SECONDS, wake=self._nudge)

    async def settle(self, seconds: float) -> bool:
        """Whether no refit is due or under way. It waits so long for that, if one can be run."""
        end = time.monotonic() + seconds
        while True:
            state, progress = await asyncio.to_thread(self._learner.standing)
            if progress is None or not (progress.is_due or state.holder):
                return True
            self._nudge.set()
            if time.monotonic() >= end:
                return False
            await asyncio.sleep(_POLL_SECONDS)

    def describe(self) -> dict[str, Any]:
        """The body of GET /learning. It blocks."""
        state, progress = self._learner.standing()
        model, has_trainer = self._active.snapshot.model, self._has_trainer(state)
        if progress is None:
            name, status = "off", "Learning is off."
        elif not has_trainer:
            name, status = "no_trainer", NO_TRAINER
        elif is_training(state):
            name, status = "training", "A new model is being trained."
        elif state.failures:
            name, status = "failing", "The last refit failed, and will be tried again."
        else:
            left = max(0, progress.needed - progress.new_outcomes)
            name, status = "waiting", f"The next refit is due after {left:,} more outcomes."
        return {
            "state": name,
            "status": status,
            "can_learn": model.evidence.can_learn,
            "trainer_seen": state.trainer_seen and stamp(state.trainer_seen),
            "new_outcomes": progress and progress.new_outcomes,
            "needed": progress and progress.needed,
            "latest": state.latest,
            "model": model.card.get("learning"),
        }

    def notices(self) -> list[str]:
        """What whoever reads or sets the limits should know. It blocks."""
        if not self._learner.policy(self._active.refresh().revision).learn:
            return []
        with self._database.read() as connection:
            has_trainer = self._has_trainer(read_learning(connection))
        return [] if has_trainer else [f"The line is not learning. {NO_TRAINER}"]

    async def close(self) -> None:
        lease, self._lease = self._lease, None
        if lease:  # First, so that the child's death is not taken for a failure.
            with suppress(DemurError):
                await asyncio.to_thread(self._learner.release, lease)
        await asyncio.to_thread(self._pool.close)
        await self._thread.close()

    @property
    def _can_train(self) -> bool:
        return self._settings.train and can_train(self._active.snapshot.model)

    def _has_trainer(self, state: LearningState) -> bool:
        seen = state.trainer_seen
        return self._can_train or (seen is not None and abs(now() - seen) < _GONE_AFTER)

    async def _learn(self) -> float | None:
        """Every worker looks, and the lease lets one of them train."""
        if (lease := await self._thread.run(self._look)) is None:
            return None
        await self._thread.run(self._refit_or_fail, lease)
        return 0  # The next may be due already.

    def _look(self) -> RefitLease | None:
        if self._last_used and time.monotonic() - self._last_used > _IDLE_SECONDS:
            self._pool.end_idle()
            self._last_used = None
        if not self._learner.policy(self._active.refresh().revision).learn:
            self._untrained_since = None
            return None
        with self._database.read() as connection:
            state = read_learning(connection)
        if not self._can_train:
            self._miss_trainer(state)
            return None
        if state.trainer_seen is None or abs(now() - state.trainer_seen) > _SEEN_EVERY:
            with self._database.write() as connection:
                lock_head(connection)
                update_learning(connection, trainer_seen=now())
        self._lease = self._learner.claim()
        return self._lease

    def _miss_trainer(self, state: LearningState) -> None:
        """Raise an alarm once for each spell without one. A replica may take a while to start."""
        if self._has_trainer(state):
            self._untrained_since = None
        elif self._untrained_since is None:
            self._untrained_since = time.monotonic()
        elif time.monotonic() - self._untrained_since > _GONE_AFTER.total_seconds():
            with self._database.write() as connection:
                raise_alarm(connection, lock_head(connection), NO_TRAINER)
            self._untrained_since = float("inf")

    def _refit_or_fail(self, lease: RefitLease) -> None:
        with holding(self._database, lease.token):
            try:
                self._learner.refit(lease)
            except ChildFailed:
                self._learner.fail(lease, "Its process ended, perhaps for want of memory or time.")
            except DemurError as error:
                self._learner.fail(lease, error.detail)
            except Exception:
                logger.exception("refit failed")
                self._learner.fail(lease, "The service's log has the error.")
        self._lease = None

    def _train(self, model_id: str, adds_classes: bool) -> bytes | None:
        task = self._settings.db, self._settings.db_seconds, model_id, adds_classes
        try:
            return self._pool.run(_MOST_SECONDS, train_successor, *task)
        finally:
            self._last_used = time.monotonic()
