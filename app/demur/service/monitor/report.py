"""The body of `GET /monitor`."""

from dataclasses import replace
from typing import Literal

import numpy as np
import sqlalchemy as sa
from pydantic import Field

from demur.evaluation.losses import UNKNOWN
from demur.ledger.control.alarms import Alarm, open_alarms
from demur.ledger.head import read_head
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import Filter
from demur.monitoring.drift import estimate_mix, measure_movement
from demur.monitoring.readings import Reading
from demur.monitoring.signals import SIGNALS
from demur.monitoring.watch import Check
from demur.rules.policy.constraint import Guarantee
from demur.rules.rule.rule import Rule
from demur.rules.running.controller import suspended_limits
from demur.service.budget.report import RunningLimit, read_report
from demur.service.monitor.assessment import Assessment, Scope
from demur.service.monitor.windows import encode_logged, latest_ids
from demur.service.steps import StepState
from demur.shapes import Resource, Stamp

Status = Literal["ok", "unknown", "alarm"]

_FEWEST_ROWS = 50  # Drift is not described on fewer.
_FEATURE_ROWS, _FEATURE_CELLS = 500, 100_000
_FEATURES_SHOWN = 10


class _LiveRate(Resource):
    name: str
    says: str
    status: Status = Field(description="`unknown` is too little evidence either way.")
    observed: float | None = Field(description="The live rate; null if no row stands behind it.")
    interval: tuple[float, float] = Field(description="95%, however often it is read.")
    rows: int = Field(description="The rows behind `observed`.")
    recent: float | None = Field(description="The rate on the last 200 of them.")


class LiveConstraint(_LiveRate):
    max: float
    guarantee: Guarantee
    found: float | None = Field(
        description="The faults on record. It may be null while only audits can have found any."
    )
    source: Literal["audits", "decisions", "account"] = Field(
        description="`decisions` need no outcome. For an `account`, GET /budget has the balance."
    )


class Signal(_LiveRate):
    """A sign of drift that needs no outcome: `review`, `novelty` or `expected_error`."""

    baseline: float = Field(description="Its value on the certify rows.")
    threshold: float = Field(description="An alarm says that it is shown to be above this.")


class Audits(Resource):
    share: float = Field(description="The policy's `audit`.")
    answered: int = Field(description="The audited outcomes that the rates rest on.")
    overdue: int = Field(description="Unanswered past the deadline. They widen the intervals.")
    awaited: int | None = Field(description="The decision whose outcome the rates wait for.")
    awaited_ref: str | None = Field(description="That decision's `ref`.")
    awaited_at: Stamp | None = Field(description="When it was made.")


class ClassMix(Resource):
    priors: dict[str, float] = Field(description="The estimated mix, fit for a policy's `priors`.")
    assumed: dict[str, float] = Field(description="The mix that the active rule assumes.")
    shift: float = Field(description="The share of rows that would have to change class.")
    rows: int


class MovedFeature(Resource):
    """Against the training rows. A category counts as its rank, the commonest first."""

    name: str
    kind: str
    shift: float | None = Field(description="Of the mean, in standard deviations.")
    spread: float | None = Field(description="The standard deviation, where 1 is unchanged.")
    missing: float = Field(description="The share of rows with no value, or an unseen category.")


class MonitorReport(Resource):
    status: Status
    revision: int
    model: str
    last_decision: int
    context: dict[str, str] | None = Field(default=None, description="The filter, if any.")
    constraints: list[LiveConstraint]
    signals: list[Signal]
    audits: Audits
    holding: bool = Field(description="Every part is held, until an alarm is acknowledged.")
    class_mix: ClassMix | None = Field(description="Null until there are 50 decisions.")
    features: list[MovedFeature] = Field(description="The ten that moved most.")
    alarms: list[Alarm] = Field(description="Those that are open.")


def write_report(connection: sa.Connection, assessment: Assessment) -> MonitorReport:
    """Its status is `unknown` until every constraint is ok, or every signal if there are none."""
    scope, alarms = assessment.scope, open_alarms(connection)
    state, statuses = (
        StepState.read(connection, read_head(connection).step),
        _statuses(assessment, alarms),
    )
    constraints = _constraints(connection, assessment, state, statuses)
    signals = [
        Signal.of(
            reading := assessment.readings[Check("signal", name)],
            name=name,
            says=f"{SIGNALS[name].capitalize()}.",
            status=statuses["signal", name],
            observed=reading.value,
            baseline=baseline.value,
            threshold=baseline.threshold,
        )
        for name, baseline in scope.watch.baselines.items()
    ]
    status: Status = (
        "ok" if all(each.status == "ok" for each in constraints or signals) else "unknown"
    )
    return MonitorReport(
        status="alarm" if (assessment.breaches if scope.context else alarms) else status,
        revision=scope.revision.revision,
        model=scope.revision.model,
        last_decision=scope.ids.stop - 1,
        context=scope.context,
        constraints=constraints,
        signals=signals,
        audits=_audits(connection, assessment),
        holding=state.holds_all,
        class_mix=_class_mix(assessment),
        features=_moved_features(connection, scope),
        alarms=alarms,
    )


def _statuses(assessment: Assessment, alarms: list[Alarm]) -> dict[tuple[str, str], Status]:
    """By kind and name. The parts of one context raise no alarm, so a breach stands for one."""
    scope, model = assessment.scope, assessment.scope.revision.model
    statuses: dict[tuple[str, str], Status] = {
        check: "ok" if reading.is_sound else "unknown"
        for check, reading in assessment.readings.items()
    }
    own = [
        (each.kind, each.name)
        for each in alarms
        if each.model == model or each.revision >= scope.view.first_revision
    ]
    for check in assessment.breaches if scope.context else own:
        statuses[check] = "alarm"
    return statuses


def _constraints(
    connection: sa.Connection,
    assessment: Assessment,
    state: StepState,
    statuses: dict[tuple[str, str], Status],
) -> list[LiveConstraint]:
    revision, limits = assessment.scope.revision, assessment.scope.watch.limits
    accounts = {each.name: each for each in read_report(connection).limits}
    suspended, live = suspended_limits(Rule.from_dict(revision.rule), state.settings), []
    for stated in revision.result["constraints"]:
        check = Check("constraint", name := stated["name"])
        status = statuses.get(check, "unknown")
        if name in limits:
            reading = assessment.readings[check]
            source = "audits" if limits[name].needs_outcomes else "decisions"
            if state.moves_rule and status == "ok":  # The reading is of the rule as it was solved.
                status = "unknown"
        elif name in accounts:
            reading, source = _account_reading(assessment, check, accounts[name]), "account"
            status = _account_status(status, reading, accounts[name])
        else:
            continue
        live.append(
            LiveConstraint.of(
                reading,
                name=name,
                says=stated["says"],
                max=stated["max"],
                guarantee="estimated" if name in suspended else stated["guarantee"],
                status=status,
                observed=reading.value,
                source=source,
            )
        )
    return live


def _account_reading(assessment: Assessment, check: Check, account: RunningLimit) -> Reading:
    """With the account's rate, which goes further back but is only the whole line's."""
    limit = account.max
    unread = Reading(limit, None, None, (0.0, max(1.0, limit)), 0, is_sound=False)
    reading = assessment.readings.get(check, unread)
    if assessment.scope.context:
        return reading
    (low, high), rows = reading.interval, account.audits or account.parts
    value = None if account.rate is None else max(account.rate, low)
    return replace(reading, value=value, interval=(low, max(high, value or low)), rows=rows)


def _account_status(status: Status, reading: Reading, account: RunningLimit) -> Status:
    """A balance in credit proves nothing, so `ok` takes the same evidence as for any limit."""
    if account.state == "screening" or account.gave_way:
        return "alarm"
    is_within = reading.value is not None and reading.value <= reading.limit
    return "unknown" if status == "ok" and not (account.state == "normal" and is_within) else status


def _audits(connection: sa.Connection, assessment: Assessment) -> Audits:
    number, is_overdue = assessment.scope.awaited, assessment.audits.truths == UNKNOWN
    awaited = read_decisions(connection, [number] if number else [])
    return Audits(
        share=assessment.scope.revision.policy["audit"],
        answered=int((~is_overdue).sum()),
        overdue=int(is_overdue.sum()),
        awaited=number,
        awaited_ref=awaited.ref[0] if awaited else None,
        awaited_at=awaited.time(0) if awaited else None,
    )


def _class_mix(assessment: Assessment) -> ClassMix | None:
    view, revision = assessment.scope.view, assessment.scope.revision
    posterior = assessment.decisions.scores.posteriors[view.inputs.posterior]
    if len(posterior) < _FEWEST_ROWS:
        return None
    shares = view.model.evidence.class_shares
    assumed, mix = shares * revision.rule["prior_ratio"], estimate_mix(posterior, shares)
    return ClassMix(
        priors=dict(zip(view.model.classes, mix.tolist(), strict=True)),
        assumed=dict(zip(view.model.classes, assumed.tolist(), strict=True)),
        shift=np.abs(mix - assumed).sum() / 2,
        rows=len(posterior),
    )


def _moved_features(connection: sa.Connection, scope: Scope) -> list[MovedFeature]:
    model = scope.view.model
    features, scaler = model.schema.features, model.scorer.scaler
    length = min(_FEATURE_ROWS, max(_FEWEST_ROWS, _FEATURE_CELLS // len(features)))
    ids = latest_ids(connection, scope.ids, length, Filter(context=scope.context))
    rows = read_decisions(connection, ids, "features")
    rows = rows[~rows.retest]
    if scaler is None or len(rows) < _FEWEST_ROWS:
        return []
    moved = measure_movement(encode_logged(model, rows), scaler)
    # A feature that has lost all of its values comes first.
    order = np.argsort(-np.nan_to_num(np.abs(moved.shift), nan=np.inf), kind="stable")
    return [
        MovedFeature.of(
            features[j],
            shift=None if np.isnan(moved.shift[j]) else moved.shift[j],
            spread=None if np.isnan(moved.spread[j]) else moved.spread[j],
            missing=moved.missing[j],
        )
        for j in order[:_FEATURES_SHOWN]
    ]
