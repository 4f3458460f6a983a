"""A worker's part in learning: it watches for a refit that is due, and runs it in a child."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta
from typing import Literal

from pydantic import Field

from demur.errors import DemurError
from demur.ledger.control.jobs import Job
from demur.ledger.control.learning import last_trainer_seen, note_trainer
from demur.ledger.head import lock_head
from demur.ledger.times import now
from demur.rules.policy.policy import Policy
from demur.service.active import Active
from demur.service.models.building import NICENESS, can_train, refit
from demur.service.models.pipeline import Pipeline
from demur.service.models.refits import Refit, Refits
from demur.service.runtime.jobs import find_training
from demur.service.runtime.periodic import Periodic
from demur.service.runtime.processes import ProcessPool
from demur.service.runtime.serial import SerialExecutor
from demur.settings import Settings
from demur.shapes import Resource, Stamp

NO_TRAINER = (
    'No replica can train. Start one that has PyTorch (pip install "demur[train]"), '
    "with DEMUR_TRAIN not set to false."
)
_LOOK_SECONDS, _POLL_SECONDS = 1.0, 0.1
_SEEN_EVERY, _GONE_AFTER = timedelta(seconds=10), timedelta(seconds=30)
_MOST_SECONDS = 3600
_IDLE_SECONDS = 120  # A child's imports take seconds, so it is kept while refits come often.

LearningStatus = Literal["off", "waiting", "training", "failing", "no_trainer"]


class LearnedModel(Resource):
    parent: str = Field(description="The model that it replaced.")
    outcomes: int = Field(description="The line's inspected parts that it had to choose from.")
    last_decision: int
    memory: int | None = Field(description="The newest rows that counted in full. Null for all.")
    new_classes: list[str]
    compared: int = Field(description="The newest parts that neither model was trained on.")
    before: float | None = Field(description="The parent's Brier score on those. Lower is better.")
    after: float | None = Field(description="Its own.")
    standard_error: float | None = Field(default=None, description="Of their difference.")


class LearningReport(Resource):
    state: LearningStatus
    status: str = Field(description="The state in plain words.")
    can_learn: bool = Field(description="Whether the active model allows `learn`.")
    trainer_seen: Stamp | None = Field(description="When a replica that can train last was up.")
    new_outcomes: int | None = Field(description="Since the last refit. Null while it is off.")
    needed: int | None = Field(description="How many of those make the next one due, as of now.")
    latest: Refit | None
    model: LearnedModel | None = Field(description="If the line trained the active model.")


class Trainer:
    def __init__(self, settings: Settings, active: Active, pipeline: Pipeline) -> None:
        self._settings, self._database, self._active = settings, pipeline.database, active
        self._refits = Refits(active, pipeline, self._train)
        self._thread = SerialExecutor("learn")
        self._pool = ProcessPool(NICENESS)
        self._last_used: float | None = None
        self._untrained_since: float | None = None
        self.task = Periodic("learning", lambda: self._thread.run(self._look), _LOOK_SECONDS)

    async def settle(self, seconds: float) -> bool:
        """Whether no refit is due or under way. It waits so long for that, if one can be run."""
        end = time.monotonic() + seconds
        while not await asyncio.to_thread(self._is_settled):
            self.task.wake.set()
            if time.monotonic() >= end:
                return False
            await asyncio.sleep(_POLL_SECONDS)
        return True

    def describe(self) -> LearningReport:
        """It blocks."""
        training, (state, progress) = self._training(), self._refits.standing()
        with self._database.read() as connection:
            trainer_seen = last_trainer_seen(connection)
        name: LearningStatus
        if progress is None:
            name, status = "off", "Learning is off."
        elif not self._has_trainer():
            name, status = "no_trainer", NO_TRAINER
        elif training:
            name, status = "training", training.progress or "A new model is being trained."
        elif state.failures:
            name, status = "failing", "The last refit failed, and will be tried again."
        else:
            left = max(0, progress.needed - progress.new_outcomes)
            name, status = "waiting", f"The next refit is due after {left:,} more outcomes."
        model = self._active.snapshot.model
        return LearningReport(
            state=name,
            status=status,
            can_learn=model.evidence.can_learn,
            trainer_seen=trainer_seen,
            new_outcomes=progress.new_outcomes if progress else None,
            needed=progress.needed if progress else None,
            latest=Refit.of_job(state.latest) if state.latest else None,
            model=model.card.get("learning"),
        )

    def notices(self) -> list[str]:
        """What whoever reads or sets the limits should know. It blocks."""
        is_stuck = self._active.refresh().policy.learn and not self._has_trainer()
        return [f"The line is not learning. {NO_TRAINER}"] if is_stuck else []

    async def close(self) -> None:
        with suppress(DemurError):  # First, so that the child's death is not taken for a failure.
            await asyncio.to_thread(self._refits.abandon)
        await asyncio.to_thread(self._pool.close)
        await self._thread.close()

    @property
    def _can_train(self) -> bool:
        return self._settings.train and can_train(self._active.snapshot.model)

    def _training(self) -> Job | None:
        with self._database.read() as connection:
            return find_training(connection)

    def _is_settled(self) -> bool:
        """A refit that begins between the two looks was due at the first, or is seen running."""
        was_training, (_, progress) = self._training(), self._refits.standing()
        return progress is None or not (was_training or progress.is_due or self._training())

    def _has_trainer(self) -> bool:
        if self._can_train or self._training():
            return True
        with self._database.read() as connection:
            seen = last_trainer_seen(connection)
        return seen is not None and abs(now() - seen) < _GONE_AFTER

    def _look(self) -> float | None:
        """Every worker looks, and the job's lease lets one of them train."""
        if self._last_used and time.monotonic() - self._last_used > _IDLE_SECONDS:
            self._pool.end_idle()
            self._last_used = None
        if not self._active.refresh().policy.learn:
            self._untrained_since = None
            return None
        if not self._can_train:
            self._miss_trainer()
            return None
        with self._database.read() as connection:
            seen = last_trainer_seen(connection)
        if seen is None or abs(now() - seen) > _SEEN_EVERY:
            with self._database.write() as connection:
                lock_head(connection)
                note_trainer(connection)
        has_run = not self._training() and self._refits.run_if_due()
        return 0 if has_run else None  # The next may be due already.

    def _miss_trainer(self) -> None:
        """Raise an alarm once for each spell without one. A replica may take a while to start."""
        if self._has_trainer():
            self._untrained_since = None
        elif self._untrained_since is None:
            self._untrained_since = time.monotonic()
        elif time.monotonic() - self._untrained_since > _GONE_AFTER.total_seconds():
            self._refits.raise_alarm(NO_TRAINER)
            self._untrained_since = float("inf")

    def _train(self, model_id: str, policy: Policy) -> bytes | None:
        try:
            return self._pool.run(_MOST_SECONDS, refit, self._settings, model_id, policy)
        finally:
            self._last_used = time.monotonic()
