"""Puts the accounts on the active revision's terms, and keeps their alarms and their history."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa
from pydantic import TypeAdapter

from demur.ledger.control import alarms
from demur.ledger.control.budget import (
    Budget,
    add_balances,
    latest_balances,
    read_budget,
    store_budget,
)
from demur.ledger.control.revisions import Revision
from demur.ledger.head import Head
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.times import now
from demur.rules.policy.wording import series
from demur.rules.results.results import A
from demur.rules.rule.rule import Rule
from demur.rules.running.account import Account
from demur.rules.running.controller import Setting, choose_settings

_STORED = TypeAdapter(dict[str, Account])
_POINT_EVERY = timedelta(seconds=1)
_POINT_MOVE = 0.25  # In finds.


def load_accounts(stored: Budget | None) -> dict[str, Account]:
    return _STORED.validate_python(stored.accounts if stored else {})


def with_accounts(stored: Budget, accounts: dict[str, Account]) -> Budget:
    return replace(stored, accounts=_STORED.dump_python(accounts, mode="json"))


def review_accounts(
    connection: sa.Connection, locked: Head, revision: Revision
) -> tuple[Setting, ...]:
    """Open the accounts that the revision needs, and give the settings that they call for."""
    if (steering := Rule.from_dict(revision.rule).steering) is None:
        return ()
    stored = read_budget(connection)
    earlier = load_accounts(stored)
    accounts = {key: each for key, each in earlier.items() if each.says}
    says = {each["name"]: each["says"] for each in revision.result["constraints"]}
    for control in steering.controls:
        account = earlier.get(control.account, Account()).under(control, revision.policy["audit"])
        stated = says[control.name] if control.is_running else ""
        accounts[control.account] = replace(account, says=stated).reviewed(control)
    if stored is None:
        last = locked.last_decision
        stored = Budget(0, last, last, last_outcome(connection), 0, {})
    if accounts != earlier:
        store_budget(connection, with_accounts(stored, accounts))
    settings = choose_settings(steering, accounts)
    _keep_history(connection, stored.seen, accounts, settings)
    return settings


def update_alarms(
    connection: sa.Connection,
    locked: Head,
    revision: Revision,
    before: Sequence[Setting],
    after: Sequence[Setting],
) -> None:
    """Raise one when a limit starts to screen or gives way. Close it once the limit is normal."""
    opened = {each.name: each for each in alarms.open_alarms(connection) if each.kind == "budget"}
    known = {each.name for each in before if each.screening or each.gave_way}
    troubled = {each.name for each in after if each.state != "normal" or each.gave_way}
    for name in opened.keys() - troubled:
        alarms.acknowledge_alarm(connection, locked, opened[name].id, alarms.CLOSED_BY)
    under = revision.revision, revision.model
    for each in after:
        if (each.screening or each.gave_way) and each.name not in known | opened.keys():
            alarms.add_alarm(connection, "budget", each.name, *under, _word_alarm(each))


def with_debts(connection: sa.Connection, accepted: A) -> A:
    """With the allowances and the debts that its accounts would bring along, in its result."""
    policy, rule, result = accepted.policy, accepted.rule, accepted.result
    accounts, warnings = load_accounts(read_budget(connection)), []
    constraints, is_moved = {each.name: each for each in result.constraints}, False
    for control in rule.controls:
        if (earlier := accounts.pop(control.account, None)) and control.is_running:
            account = earlier.under(control, policy.audit).reviewed(control)
            allowance = account.allowance(policy.confidence)
            constraints[control.name] = constraints[control.name].with_allowance(allowance)
            moves = control.steers and account.level > 0
            if earlier.level > 0 or account.level > 0:
                warnings.append(_word_debt(control.name, account, moves=moves))
            is_moved |= moves
    if is_moved and rule.steering and rule.steering.fragile:
        warnings.append(f"Until then, no test stands behind {series(rule.steering.fragile)}.")
    warnings += [
        f"{each.name} is no running limit of this policy, and leaves a debt of "
        f"{-each.balance:,.0f} faults unpaid. GET /budget lists it under `closed`."
        for each in accounts.values()
        if each.says and each.balance <= -1
    ]
    warnings += result.warnings
    return accepted.with_result(constraints=list(constraints.values()), warnings=warnings)


def _word_debt(name: str, account: Account, *, moves: bool) -> str:
    effect = "which does not move the rule under this policy"
    if moves:
        state = "screening" if account.screening else "tightened"
        effect = f"so the line starts out {state}, and is normal once that is repaid"
    return f"{name} takes over a debt of {-account.balance:,.0f} faults, {effect}."


def _word_alarm(setting: Setting) -> str:
    if setting.screening:
        return (
            f"{setting.name} has spent its error budget, so the line is screening: every part that "
            "could break it goes to a person. Either faults were found, or audits are overdue. "
            "Record the outcomes of the held parts, and the line comes back by itself."
        )
    return (
        f"{setting.name} is not being kept: more parts go to people than it allows. Limits on "
        "faults come first, and novel parts are always held. GET /budget shows which are pressed."
    )


def _keep_history(
    connection: sa.Connection,
    seen: int,
    accounts: Mapping[str, Account],
    settings: Sequence[Setting],
) -> None:
    """Add a point when a state has changed, and at most once a second while a balance moves."""
    point = {
        each.account: [round(accounts[each.account].balance, 2), each.state]
        for each in settings
        if accounts[each.account].says
    }
    last = latest_balances(connection)
    states = {key: state for key, (_, state) in point.items()}
    if last and states == {key: state for key, (_, state) in last.accounts.items()}:
        moves = (abs(point[key][0] - last.accounts[key][0]) / accounts[key].find for key in point)
        if abs(now() - last.at) < _POINT_EVERY or max(moves, default=0) < _POINT_MOVE:
            return
    add_balances(connection, last.id + 1 if last else 1, seen, point)
