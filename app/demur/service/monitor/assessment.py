"""The result of one run of the monitor, and the body of `GET /monitor` that describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import sqlalchemy as sa

from demur.ledger.control.alarms import Alarm
from demur.ledger.control.revisions import Revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log import audits
from demur.ledger.times import stamp
from demur.monitoring.drift import estimate_mix, measure_movement
from demur.monitoring.on_record import Counted
from demur.monitoring.readings import Reading
from demur.monitoring.signals import SIGNALS
from demur.monitoring.watch import UNKNOWN, Check, Rows, Watch
from demur.rules.rule.rule import Rule
from demur.rules.running.controller import suspended_limits
from demur.service.budget.standing import read_standing
from demur.service.monitor.record_window import RecordWindow
from demur.service.monitor.records import Records
from demur.service.monitor.windows import (
    AuditWindow,
    DecisionWindow,
    ScoreView,
    encode_logged,
    latest_ids,
)
from demur.service.steps import StepState
from demur.tables.schema.context import Context

Status = Literal["ok", "unknown", "alarm"]

_FEWEST_ROWS = 50  # Drift is not described on fewer.
_FEATURE_ROWS, _FEATURE_CELLS = 500, 100_000
_FEATURES_SHOWN = 10


@dataclass(frozen=True)
class Assessment:
    """`ids` are the model's decisions that are in the log, and `rows` the latest of them.

    `sampled` are the readings on audits and rows alone, and `readings` add the faults on record.
    """

    revision: Revision
    watch: Watch
    records: Records
    view: ScoreView
    ids: range
    audited: Rows
    ahead: Rows | None
    rows: Rows
    awaited: int | None
    resume: Mapping[Check, int]
    counted: Mapping[str, Counted]
    sampled: Mapping[Check, Reading]
    readings: Mapping[Check, Reading]
    alarms: list[Alarm]
    context: Context | None = None

    def among(self, database: Database, context: Context, overdue_before: datetime) -> Self:
        """The same readings for the parts of one context. They raise no alarm."""
        view, ids, window = self.view, self.ids, AuditWindow(self.view, context)
        with database.read() as connection:
            audited = window.read(connection, ids, overdue_before)
            ahead = AuditWindow(view, context).read(connection, ids) if window.awaited else None
            rows = DecisionWindow(view, context).read(connection, ids)
            awaited, on_record = window.awaited_place, RecordWindow(view, context)
            counted = self.records.count(
                connection, on_record, ids, self.resume, awaited, for_report=True
            )
        readings = self.watch.read_audits(audited, self.resume, ahead)
        readings |= self.watch.read_decisions(rows, self.resume)
        readings = self.records.read(readings, counted, self.resume, audited.start, awaited)
        found = replace(self, audited=audited, ahead=ahead, rows=rows, awaited=window.awaited)
        return replace(found, readings=readings, context=context)

    @property
    def status(self) -> Status:
        """`unknown` until every constraint is sound, or every signal if there are none."""
        if self._alarmed if self.context else self.alarms:
            return "alarm"
        kind = "constraint" if self.watch.needs_outcomes else "signal"
        judged = [reading for check, reading in self.readings.items() if check.kind == kind]
        return "ok" if all(reading.is_sound for reading in judged) else "unknown"

    def status_of(self, check: Check) -> Status:
        if check in self._alarmed:
            return "alarm"
        return "ok" if check in self.readings and self.readings[check].is_sound else "unknown"

    @cached_property
    def _alarmed(self) -> set[tuple[str, str]]:
        if self.context:
            return {check for check, reading in self.readings.items() if reading.breach}
        model, first = self.revision.model, self.view.first_revision
        own = (each for each in self.alarms if each.model == model or each.revision >= first)
        return {(each.kind, each.name) for each in own}


def describe_assessment(database: Database, assessment: Assessment) -> dict[str, Any]:
    """The body of `GET /monitor`. Its `alarms` are `Alarm` objects, not yet serialised."""
    revision, watch = assessment.revision, assessment.watch
    overdue = int((assessment.audited.labels == UNKNOWN).sum())
    with database.read() as connection:
        state = StepState.read(connection, read_head(connection).step)
        running = {each["name"]: each for each in read_standing(connection)["limits"]}
        awaited = _describe_awaited(connection, assessment.awaited)
    suspended = suspended_limits(Rule.from_dict(revision.rule), state.settings)
    constraints = [
        {name: stated[name] for name in ("name", "says", "max")}
        | {"guarantee": "estimated" if stated["name"] in suspended else stated["guarantee"]}
        | _live(assessment, stated["name"], running.get(stated["name"]), state)
        for stated in revision.result["constraints"]
        if stated["name"] in watch.needs_outcomes or stated["name"] in running
    ]
    signals = [
        {"name": name, "says": f"{SIGNALS[name].capitalize()}."}
        | {"baseline": baseline.value, "threshold": baseline.threshold}
        | _reading(assessment, Check("signal", name))
        for name, baseline in watch.baselines.items()
    ]
    return {
        "status": _overall(assessment.status, constraints),
        "revision": revision.revision,
        "model": revision.model,
        "last_decision": assessment.ids.stop - 1,
        "context": assessment.context,
        "constraints": constraints,
        "signals": signals,
        "audits": {
            "share": revision.policy["audit"],
            "answered": len(assessment.audited.labels) - overdue,
            "overdue": overdue,
            "awaited": assessment.awaited,
            **awaited,
        },
        "holding": state.holds_all,
        "class_mix": _class_mix(assessment),
        "features": _moved_features(database, assessment),
        "alarms": assessment.alarms,
    }


def _overall(status: Status, constraints: list[dict[str, Any]]) -> Status:
    statuses = {each["status"] for each in constraints}
    if status == "alarm" or not statuses:
        return status
    return "ok" if statuses == {"ok"} else "unknown"


def _live(
    assessment: Assessment, name: str, account: dict[str, Any] | None, state: StepState
) -> dict[str, Any]:
    """Readings replay the solved rule, so they vouch for nothing while the rule is moved."""
    needs_outcomes, check = assessment.watch.needs_outcomes, Check("constraint", name)
    found = {"found": assessment.readings[check].found if check in assessment.readings else None}
    if account is None or name in needs_outcomes:
        reading = _reading(assessment, check)
        if state.moves_rule and reading["status"] == "ok":
            reading["status"] = "unknown"
        return reading | found | {"source": "audits" if needs_outcomes[name] else "decisions"}
    return _live_account(assessment, check, account) | found | {"source": "account"}


def _live_account(assessment: Assessment, check: Check, account: dict[str, Any]) -> dict[str, Any]:
    """A balance in credit proves nothing, so `ok` takes the same evidence as for any limit."""
    limit, status = account["max"], assessment.status_of(check)
    unread = Reading(limit, None, None, (0.0, max(1.0, limit)), 0, is_sound=False, breach=None)
    reading = assessment.readings.get(check, unread)
    if not assessment.context:  # The account is the whole line's, and goes further back.
        (low, high), rows = reading.interval, account["audits"] or account["parts"]
        value = None if account["rate"] is None else max(account["rate"], low)
        reading = replace(reading, value=value, interval=(low, max(high, value or low)), rows=rows)
    if account["state"] == "screening" or account["gave_way"]:
        status = "alarm"
    elif status == "ok" and (account["state"] != "normal" or not _is_within(reading)):
        status = "unknown"
    return _figures(reading) | {"status": status}


def _is_within(reading: Reading) -> bool:
    return reading.value is not None and reading.value <= reading.limit


def _describe_awaited(connection: sa.Connection, number: int | None) -> dict[str, Any]:
    row = next(audits.read_rows(connection, [number] if number else [], "ref", "at"), None)
    return {"awaited_ref": row.ref if row else None, "awaited_at": stamp(row.at) if row else None}


def _reading(assessment: Assessment, check: Check) -> dict[str, Any]:
    return {"status": assessment.status_of(check)} | _figures(assessment.readings[check])


def _figures(reading: Reading) -> dict[str, Any]:
    return {
        "observed": reading.value,
        "interval": reading.interval,
        "rows": reading.rows,
        "recent": reading.recent,
    }


def _class_mix(assessment: Assessment) -> dict[str, Any] | None:
    model, posterior = (
        assessment.view.model,
        assessment.rows.scores.posteriors[assessment.view.inputs.posterior],
    )
    if len(posterior) < _FEWEST_ROWS:
        return None
    shares = model.evidence.class_shares
    assumed, mix = shares * assessment.revision.rule["prior_ratio"], estimate_mix(posterior, shares)
    return {
        "priors": dict(zip(model.classes, mix.tolist(), strict=True)),
        "assumed": dict(zip(model.classes, assumed.tolist(), strict=True)),
        "shift": float(np.abs(mix - assumed).sum() / 2),
        "rows": len(posterior),
    }


def _moved_features(database: Database, assessment: Assessment) -> list[dict[str, Any]]:
    model = assessment.view.model
    features, scaler = model.schema.features, model.scorer.scaler
    length = min(_FEATURE_ROWS, max(_FEWEST_ROWS, _FEATURE_CELLS // len(features)))
    with database.read() as connection:
        ids = latest_ids(connection, assessment.ids, length, assessment.context)
        logged = [row.features for row in audits.read_rows(connection, ids, "features")]
    if scaler is None or len(logged) < _FEWEST_ROWS:
        return []
    moved = measure_movement(encode_logged(model, logged), scaler)
    # A feature that has lost all of its values comes first.
    order = np.argsort(-np.nan_to_num(np.abs(moved.shift), nan=np.inf), kind="stable")
    return [
        {"name": features[j].name, "kind": features[j].kind}
        | {
            name: None if np.isnan(each[j]) else float(each[j])
            for name, each in moved._asdict().items()
        }
        for j in order[:_FEATURES_SHOWN]
    ]
