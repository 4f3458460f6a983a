"""What will become of each pending change, if nobody changes anything else before its time."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from demur.ledger.head import read_head
from demur.ledger.revisions import alike_revisions, read_revision
from demur.ledger.schedule import ScheduledChange, list_due
from demur.ledger.times import stamp
from demur.rules.policy.fields import listed
from demur.rules.policy.parsing import parse_policy

Json = dict[str, Any]
Key = tuple[str, ...]

_MOST_KNOWN = 50


@dataclass(frozen=True)
class Outlook:
    """before, after  the policy at its time, and what it makes of that

    kept, undone  the limits and fields that were changed since it was made
    dropped       why it will not be applied, with the `other` change or the revision that is first
    """

    before: Json
    after: Json
    kept: list[str] = field(default_factory=list)
    undone: list[str] = field(default_factory=list)
    dropped: Literal["same_time", "earlier_change", "revision"] | None = None
    other: int | None = None


def look_ahead(connection: sa.Connection) -> dict[int, Outlook]:
    active = read_revision(connection, read_head(connection).revision)
    pending, policy, first, outlooks = list_due(connection), active.policy, None, {}
    last_at = {change.at: change.id for change in pending}
    for change in pending:
        if last_at[change.at] != change.id:
            outlook = Outlook(policy, change.policy, dropped="same_time", other=last_at[change.at])
        elif not is_still_wanted(connection, change, active.revision):
            outlook = Outlook(policy, change.policy, dropped="revision", other=active.revision)
        elif change.if_revision is not None and first:
            outlook = Outlook(policy, change.policy, dropped="earlier_change", other=first)
        else:
            outlook = apply_to(policy, change)
            policy, first = outlook.after, first or change.id
        outlooks[change.id] = outlook
    return outlooks


def known_policies(connection: sa.Connection) -> list[Json]:
    """All that the author of a new change can have seen: the active one, and those that will be."""
    active = read_revision(connection, read_head(connection).revision).policy
    return [active, *(each.after for each in look_ahead(connection).values())][:_MOST_KNOWN]


def is_still_wanted(connection: sa.Connection, change: ScheduledChange, active: int) -> bool:
    return change.if_revision is None or has_same_limits(connection, change.if_revision, active)


def has_same_limits(connection: sa.Connection, earlier: int, active: int) -> bool:
    """Whether nothing but the model has changed since that revision."""
    while earlier not in (alike := alike_revisions(connection, active)):
        made = read_revision(connection, alike.start)
        if earlier > active or made.cause not in ("deploy", "recalibrate"):
            return False
        active = made.revision - 1
        if _settings(made.policy) != _settings(read_revision(connection, active).policy):
            return False
    return True


def apply_to(policy: Json, change: ScheduledChange) -> Outlook:
    """A limit or a field is newer than the change if no policy that its author knew had it so."""
    present, wanted = _settings(policy), _settings(change.policy)
    known = list(map(_settings, change.known or [policy]))
    newer = [
        key
        for key in {**present, **wanted}
        if all(_plain(present.get(key)) != _plain(each.get(key)) for each in (*known, wanted))
    ]
    names = [
        (present.get(key) or wanted[key])["name"] if key[0] == "limit" else key[-1] for key in newer
    ]
    if not (change.keep_newer and newer):
        return Outlook(policy, change.policy, undone=names)
    merged = {key: value for key, value in wanted.items() if key not in newer or key in present}
    merged |= {key: present[key] for key in newer if key in present}
    after = {key[0]: value for key, value in merged.items() if len(key) == 1}
    after["costs"] = {key[1]: value for key, value in merged.items() if key[0] == "costs"}
    after["constraints"] = _named_apart(each for key, each in merged.items() if key[0] == "limit")
    return Outlook(policy, after | {"note": change.policy["note"]}, kept=names)


def schedule_notices(connection: sa.Connection) -> list[str]:
    """For whoever has just changed the limits."""
    outlooks, notices = look_ahead(connection), []
    for change in list_due(connection):
        outlook, name = (
            outlooks.get(change.id),
            f"Scheduled change {change.id}, for {stamp(change.at)},",
        )
        if outlook and outlook.dropped == "revision":
            notices.append(f"{name} will be dropped, since the limits are no longer as they were.")
        elif outlook and outlook.undone:
            notices.append(f"{name} will undo the newer {', '.join(outlook.undone)}.")
    return notices


def _settings(stored: Json) -> dict[Key, Any]:
    """A policy's fields, and its limits by what they measure, each with its own guarantee."""
    policy = parse_policy(stored).model_dump(mode="json")
    limits, costs, seen = policy.pop("constraints"), policy.pop("costs"), Counter[str]()
    settings: dict[Key, Any] = {(name,): value for name, value in policy.items() if name != "note"}
    settings |= {("costs", name): value for name, value in costs.items()}
    for limit in limits:
        classes = [sorted(listed(limit.get(name))) for name in ("class", "as")]
        subject = json.dumps(
            [classes, *map(limit.get, ("rate", "terms", "matrix", "per", "where"))]
        )
        seen[subject] += 1
        firm = {"guarantee": limit["guarantee"] or policy["guarantee"]}
        settings["limit", subject, str(seen[subject])] = limit | firm
    return settings


def _plain(value: Any) -> Any:
    """A limit's classes may be spelt as a name or as a list, and are in its key already."""
    if isinstance(value, dict) and "max" in value:
        return {name: each for name, each in value.items() if name not in ("class", "as")}
    return value


def _named_apart(limits: Iterable[Json]) -> Sequence[Json]:
    named: list[Json] = []
    for limit in limits:
        is_taken = any(each["name"] == limit["name"] for each in named)
        named.append(limit | {"name": None} if is_taken else limit)
    return named
