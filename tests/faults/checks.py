"""Holds a history to the ledger's promises. Each check yields a line for each breach."""

import json
from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise, zip_longest

from tests.faults.accounts import expected_accounts
from tests.faults.history import digest

# The networks run in float32, where the size of a batch changes the last digits.
_TOLERANCE = 1e-4


def breaches(history):
    """The promises that were broken, by name, each with its breaches."""
    found = {check.__name__: list(check(history)) for check in CHECKS}
    return {name: lines for name, lines in found.items() if lines}


def nothing_lost(history):
    log = {decision["id"]: decision for decision in history.log}
    for exchange in history.predictions:
        for item, decision in zip(exchange.items, exchange.decisions, strict=True):
            number = decision["id"]
            if log.get(number) != decision or decision["ref"] != item["ref"]:
                yield f"Decision {number} was answered for {item['ref']}, and is not logged so."
            elif history.features[number] != item["features"]:
                yield f"Decision {number} is logged with other features than were sent."
    revisions = {revision["revision"]: revision for revision in history.revisions}
    for put in history.puts:
        if revisions.get(put.answer["revision"]) != put.answer:
            yield f"Revision {put.answer['revision']} was answered, and is not stored so."


def no_gap(history):
    for name, entries in (("id", history.log), ("revision", history.revisions)):
        for before, after in pairwise([0, *(entry[name] for entry in entries)]):
            if after != before + 1:
                yield f"The {name} {after} follows {before}."


def no_duplicate(history):
    """Every request was answered in the end, so the ledger holds each once, and nothing else."""
    stored = Counter(decision["ref"] for decision in history.log)
    asked = (each for each in history.revisions[1:] if each.get("cause") != "learn")
    stored.update(revision["policy"]["note"] for revision in asked)
    stored.subtract(item["ref"] for exchange in history.predictions for item in exchange.items)
    stored.subtract(put.request["note"] for put in history.puts)
    for name, excess in stored.items():
        if excess > 0:
            yield f"{name} is stored {excess} more times than it was asked for."
    for exchange in (*history.predictions, *history.puts):
        if exchange.repeat not in (None, exchange.answer):
            yield f"A repeat of the request sent at {exchange.sent:.3f} got another answer."


def no_old_rule(history):
    newest = _highest_before((put.returned, put.answer["revision"]) for put in history.puts)
    for exchange in history.predictions:
        known = newest(exchange.sent)
        for decision in exchange.decisions:
            if decision["revision"] < known:
                yield f"Decision {decision['id']} has revision {decision['revision']} < {known}."
    for before, after in pairwise(history.log):
        if after["revision"] < before["revision"]:
            yield f"The revision falls at decision {after['id']}."


def in_order(history):
    """A request's ids run on under one revision, above those of all that were answered before."""
    last = _highest_before(
        (each.returned, each.decisions[-1]["id"]) for each in history.predictions
    )
    for exchange in history.predictions:
        first = exchange.decisions[0]
        if first["id"] <= last(exchange.sent):
            yield f"Decision {first['id']} was asked for after a higher id had been answered."
        for offset, decision in enumerate(exchange.decisions):
            if (decision["id"], decision["revision"]) != (first["id"] + offset, first["revision"]):
                yield f"The batch that begins at {first['id']} was split."


def pollers_miss_nothing(history):
    log = [digest(decision) for decision in history.log]
    for poller, seen in enumerate(history.polls):
        for place, (polled, logged) in enumerate(zip_longest(seen, log), start=1):
            if polled != logged:
                yield f"Poller {poller} parts from the log at its decision number {place}."
                break


def replays(history):
    for decision in history.log:
        again = history.replays.get(decision["id"])
        if again is None or not all(_same(decision[name], again[name]) for name in again):
            yield f"Decision {decision['id']} does not replay: {decision} became {again}."


def accounts_add_up(history):
    """No charge is lost or doubled, and no debt has gone but by forgiveness in plain view."""
    budget = history.budget
    if budget is None:
        return
    last = len(history.log), max((each["id"] for each in history.outcomes), default=0)
    if (budget.seen, budget.outcome) != last:
        yield f"The accounts are posted to {budget.seen, budget.outcome}, and not to {last}."
    stored = {json.loads(key)[0][0][0]: each for key, each in budget.accounts.items()}
    for rate, expected in expected_accounts(history, budget.settled).items():
        account = stored.get(rate)
        if account is None:
            yield f"{rate} has no account."
            continue
        for name, value in expected.items():
            if abs(account[name] - value) > 1e-6:
                yield f"The {name} of {rate} is {account[name]:.2f}, and should be {value:.2f}."
        if account["forgiven"] - account["settled"] < expected["excess"] - 1e-6:
            yield f"The balance of {rate} hides a debt."


def webhook_misses_nothing(history):
    """A revision may come again after a kill, and each comes first in its order."""
    if history.events is not None:
        sent = (each["data"]["revision"] for each in history.events if each["type"] == "revision")
        stored = [each["revision"] for each in history.revisions[1:]]
        for first, wanted in zip_longest(list(dict.fromkeys(sent))[: len(stored)], stored):
            if first != wanted:
                yield f"The webhook got revision {first} in place of {wanted}."
                break


def no_surprise(history):
    yield from history.surprises


CHECKS = (
    nothing_lost,
    no_gap,
    no_duplicate,
    no_old_rule,
    in_order,
    pollers_miss_nothing,
    replays,
    accounts_add_up,
    webhook_misses_nothing,
    no_surprise,
)


def _highest_before(events):
    """From (time, number) pairs, a function of a time: the highest number before it, or 0."""
    events = sorted(events)
    times = [time for time, _ in events]
    highest = list(accumulate((number for _, number in events), max, initial=0))
    return lambda time: highest[bisect_left(times, time)]


def _same(logged, again):
    if isinstance(logged, dict):
        return logged.keys() == again.keys() and all(_same(logged[k], again[k]) for k in logged)
    if isinstance(logged, float):
        return abs(logged - again) <= _TOLERANCE
    return logged == again
