"""How each running limit stands, as `GET /budget`, the monitor and the metrics give it."""

from typing import Any

import sqlalchemy as sa

from demur.ledger.control.budget import read_budget
from demur.ledger.control.revisions import read_revision
from demur.ledger.head import read_head
from demur.monitoring.statement.figures import amount
from demur.rules.running.account import MOST_CREDIT, OVERDRAFT, Account
from demur.rules.running.allowance import restate_allowance
from demur.rules.running.charges import sampling_margin
from demur.rules.running.controller import Setting
from demur.service.accounts import load_accounts
from demur.service.steps import StepState


def read_standing(connection: sa.Connection) -> dict[str, Any]:
    head = read_head(connection)
    stored = read_budget(connection)
    while (latest := read_head(connection)).step != head.step:  # They are committed together.
        head, stored = latest, read_budget(connection)
    revision, state = (
        read_revision(connection, head.revision),
        StepState.read(connection, head.step),
    )
    accounts, confidence = load_accounts(stored), revision.policy["confidence"]
    stated = {each["name"]: each for each in revision.result["constraints"]}
    alarms = {each.name: each.alarm for each in state.broken}
    limits = [
        _describe(setting, account, stated[setting.name], confidence, alarms.get(setting.name))
        for setting in state.settings
        if (account := accounts.pop(setting.account)).says
    ]
    closed = [
        {name: getattr(each, name) for name in ("name", "says", "balance", "forgiven")}
        for each in accounts.values()
        if each.says
    ]
    in_flight = head.gaps.count(range(stored.settled + 1, head.last_decision + 1)) if stored else 0
    return {
        "revision": head.revision,
        "step": head.step,
        "confidence": confidence,
        "in_flight": in_flight,
        "most_in_flight": max(in_flight, stored.most_in_flight if stored else 0),
        "limits": limits,
        "closed": closed,
    }


def _describe(
    setting: Setting, account: Account, stated: dict[str, Any], confidence: float, alarm: int | None
) -> dict[str, Any]:
    stated = restate_allowance(stated, account.allowance(confidence))
    margin = sampling_margin(account.stakes, confidence)
    return {
        name: stated[name] for name in ("name", "says", "max", "allowance", "allowance_parts")
    } | {
        "state": setting.state,
        "status": _word(setting, account, stated["max"], alarm) + _word_overdue(account.overdue),
        "gave_way": setting.gave_way,
        "balance": account.balance,
        "most_credit": MOST_CREDIT * account.find,
        "overdraft": OVERDRAFT * account.find,
        "forgiven": account.forgiven,
        "excess_bound": account.excess + margin + account.unforeseen,
        "parts": account.parts,
        "audits": account.audits,
        "overdue": account.overdue,
        "found": max(0.0, account.on_record),
        "faults": account.faults + account.unforeseen,
        "rate": account.rate,
    }


def _word_overdue(count: int) -> str:
    return f" Overdue audits count as faults until they are answered: {count:,}." if count else ""


def _word(setting: Setting, account: Account, limit: float, alarm: int | None) -> str:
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
    if account.unforeseen:
        return (
            "Over the limit: the audits give no cause to move the rule, but the faults on record "
            f"come to {amount(account.on_record)}."
        )
    return "Normal: the estimated rate is over the limit, by less than the allowance."
