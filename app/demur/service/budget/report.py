"""How the running limits stand, for `GET /budget`, the monitor and the metrics.

Amounts are in faults.
"""

from datetime import timedelta

import sqlalchemy as sa
from pydantic import Field

from demur.figures import amount
from demur.ledger.control.budget import list_balances, read_budget
from demur.ledger.control.revisions import read_active, read_revision
from demur.ledger.head import read_head
from demur.ledger.times import now
from demur.rules.results.results import ConstraintResult, Result
from demur.rules.rule.rule import Rule
from demur.rules.running.account import MOST_CREDIT, OVERDRAFT, Account, State
from demur.rules.running.charges import sampling_margin
from demur.rules.running.controller import Setting
from demur.service.accounts import load_accounts
from demur.service.steps import StepState
from demur.shapes import Resource, Stamp


class _Account(Resource):
    name: str
    says: str
    balance: float = Field(description="Credit is positive, and debt negative.")
    forgiven: float = Field(description="Debt that was written off. It is part of the allowance.")


class RunningLimit(_Account):
    max: float
    state: State
    status: str = Field(description="The state in plain words.")
    gave_way: bool = Field(description="It limits what people see, and is not being kept.")
    allowance: float = Field(description="By how much the line may exceed what the limit allowed.")
    allowance_parts: int | None = Field(
        description="The parts after which that is a tenth of what the limit allows."
    )
    most_credit: float = Field(description="The balance never rises above this.")
    overdraft: float = Field(description="The line screens once its debt is above this.")
    excess_bound: float = Field(
        description="The settled parts' faults exceed what was allowed by this at most."
    )
    parts: int = Field(description="The settled decisions.")
    audits: int = Field(description="The answered audits among them.")
    overdue: int = Field(description="The audits among them that are not answered.")
    found: float = Field(description="The faults on record, audited or not, and in flight too.")
    faults: float = Field(
        description="As the audits estimate them, overdue ones at their worst. At least `found`."
    )
    rate: float | None = Field(description="The same as a rate.")


class ClosedAccount(_Account):
    """Of a limit that is running no more. Its balance returns with any limit on the same rate."""


class BudgetReport(Resource):
    settled: bool = Field(description="Every outcome has been acted on, and no refit is due.")
    revision: int
    step: int
    confidence: float = Field(description="Of each limit's promise.")
    in_flight: int = Field(description="The parts since the oldest audit that is awaited.")
    most_in_flight: int = Field(description="The most there ever were. It adds to each allowance.")
    limits: list[RunningLimit]
    closed: list[ClosedAccount]


class BalancePoint(Resource):
    at: Stamp
    decision: int = Field(description="The last that had been posted.")
    balance: float
    state: State


class BalanceSeries(Resource):
    name: str
    points: list[BalancePoint] = Field(description="Oldest first. The first may precede the span.")


class BudgetHistory(Resource):
    limits: list[BalanceSeries]


def read_report(connection: sa.Connection, *, settled: bool = False) -> BudgetReport:
    """The accounts as they are posted. Only a caller that has waited knows them to be `settled`."""
    head, stored = read_head(connection), read_budget(connection)
    while (latest := read_head(connection)).step != head.step:  # They are committed together.
        head, stored = latest, read_budget(connection)
    revision = read_revision(connection, head.revision)
    state = StepState.read(connection, head.step)
    accounts, confidence = load_accounts(stored), revision.policy["confidence"]
    stated = {each.name: each for each in Result.model_validate(revision.result).constraints}
    alarms = {each.name: each.alarm for each in state.broken}
    limits = [
        _describe(setting, account, stated[setting.name], confidence, alarms.get(setting.name))
        for setting in state.settings
        if (account := accounts.pop(setting.account)).says
    ]
    in_flight = head.gaps.count(range(stored.settled + 1, head.last_decision + 1)) if stored else 0
    return BudgetReport(
        settled=settled,
        revision=head.revision,
        step=head.step,
        confidence=confidence,
        in_flight=in_flight,
        most_in_flight=max(in_flight, stored.most_in_flight if stored else 0),
        limits=limits,
        closed=[ClosedAccount.of(each) for each in accounts.values() if each.says],
    )


def read_history(connection: sa.Connection, seconds: float, points: int) -> BudgetHistory:
    found = list_balances(connection, now() - timedelta(seconds=seconds), points)

    def points_of(account: str) -> list[BalancePoint]:
        return [
            BalancePoint(at=each.at, decision=each.after_decision, balance=own[0], state=own[1])
            for each in found
            if (own := each.accounts.get(account))
        ]

    controls = Rule.from_dict(read_active(connection).rule).controls
    running = [each for each in controls if each.is_running]
    return BudgetHistory(
        limits=[BalanceSeries(name=each.name, points=points_of(each.account)) for each in running]
    )


def _describe(
    setting: Setting,
    account: Account,
    stated: ConstraintResult,
    confidence: float,
    alarm: int | None,
) -> RunningLimit:
    status = _word_state(setting, account, stated.max, alarm)
    if account.overdue:
        status += f" Overdue audits count as faults until they are answered: {account.overdue:,}."
    margin = sampling_margin(account.stakes, confidence)
    return RunningLimit.of(
        stated.with_allowance(account.allowance(confidence)),
        state=setting.state,
        status=status,
        gave_way=setting.gave_way,
        balance=account.balance,
        most_credit=MOST_CREDIT * account.find,
        overdraft=OVERDRAFT * account.find,
        forgiven=account.forgiven,
        excess_bound=account.excess + margin + account.unforeseen,
        parts=account.parts,
        audits=account.audits,
        overdue=account.overdue,
        found=max(0.0, account.on_record),
        faults=account.faults + account.unforeseen,
        rate=account.rate,
    )


def _word_state(setting: Setting, account: Account, limit: float, alarm: int | None) -> str:
    if setting.screening:
        return (
            "Screening: the budget is spent, so every part that could break this limit goes to a "
            "person. The line comes back by itself as their outcomes come in."
        )
    if setting.gave_way:
        return "Given way: more parts go to people than this limit allows, since faults come first."
    if setting.level > 0:
        return "Tightened: the budget is running low, so the rule has moved to repay it."
    if alarm:
        return (
            f"Broken: alarm {alarm} is open on this limit, though the audits give no cause to move "
            f"the rule. The faults on record come to {amount(account.on_record)}."
        )
    if account.rate is None or account.rate <= limit:
        return "Normal: the line is within its budget."
    if account.unforeseen and account.rate_on_record > limit:
        return (
            "Over the limit: the audits give no cause to move the rule, but the faults on record "
            f"come to {amount(account.on_record)}."
        )
    return "Normal: the estimated rate is over the limit, by less than the allowance."
