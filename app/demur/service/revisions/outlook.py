"""What will become of each pending change, if nobody changes anything else before its time."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from demur.ledger.control.revisions import alike_revisions, read_revision
from demur.ledger.control.schedule import Booking, list_due
from demur.ledger.head import read_head
from demur.rules.policy.parsing import parse_policy
from demur.rules.results.dropping import dropped_limits
from demur.rules.results.results import DroppedLimit
from demur.shapes import Resource, stamp

Json = dict[str, Any]
Key = tuple[str, ...]
Settings = dict[Key, Any]

_MOST_KNOWN = 50
_SUBJECT = "class", "as", "terms", "per", "where"


class Outlook(Resource, json_schema_serialization_defaults_required=True):
    """What a pending change will do, if nothing else is changed before its time."""

    before: Json = Field(description="The policy at that time.")
    after: Json = Field(description="What it makes of that.")
    kept: list[str] = Field(default=[], description="The newer limits and fields that it keeps.")
    undone: list[str] = Field(default=[], description="Those that it overwrites.")
    dropped: Literal["same_time", "earlier_change", "revision"] | None = None
    other: int | None = Field(default=None, description="The change or revision it gives way to.")
    dropped_limits: list[DroppedLimit] = Field(
        default=[], description="Those of `before` that `after` lacks."
    )


def look_ahead(connection: sa.Connection) -> dict[int, Outlook]:
    active = read_revision(connection, read_head(connection).revision)
    pending, policy, first, outlooks = list_due(connection), active.policy, None, {}
    last_at = {change.at: change.id for change in pending}
    for change in pending:
        dropping = partial(Outlook, before=policy, after=change.policy)
        if last_at[change.at] != change.id:
            outlook = dropping(dropped="same_time", other=last_at[change.at])
        elif not is_still_wanted(connection, change, active.revision):
            outlook = dropping(dropped="revision", other=active.revision)
        elif change.if_revision is not None and first:
            outlook = dropping(dropped="earlier_change", other=first)
        else:
            outlook = _apply_to(policy, change)
            lost = dropped_limits(parse_policy(policy), parse_policy(outlook.after))
            outlook = outlook.model_copy(update={"dropped_limits": lost})
            policy, first = outlook.after, first or change.id
        outlooks[change.id] = outlook
    return outlooks


def known_policies(connection: sa.Connection, at: datetime) -> list[Json]:
    """All that the author of a change can have seen: the active one, and those due before `at`."""
    active = read_revision(connection, read_head(connection).revision).policy
    outlooks = look_ahead(connection)
    earlier = [outlooks[each.id] for each in list_due(connection, at) if each.at < at]
    return [active, *[each.after for each in earlier if not each.dropped][-_MOST_KNOWN:]]


def is_still_wanted(connection: sa.Connection, change: Booking, active: int) -> bool:
    return change.if_revision is None or has_same_limits(connection, change.if_revision, active)


def has_same_limits(connection: sa.Connection, earlier: int, active: int) -> bool:
    """Whether nothing but the model has changed since that revision."""
    while earlier not in (alike := alike_revisions(connection, active)):
        made = read_revision(connection, alike.start)
        if not 0 < earlier <= active or made.cause not in ("deploy", "recalibrate", "start"):
            return False
        active = made.revision - 1
        if _settings(made.policy) != _settings(read_revision(connection, active).policy):
            return False
    return True


def _apply_to(policy: Json, change: Booking) -> Outlook:
    present, wanted = _settings(policy), _settings(change.policy)
    known = list(map(_settings, change.known or [policy]))
    newer = [key for key in {**present, **wanted} if _is_newer(key, present, wanted, known)]
    names = [
        (present.get(key) or wanted[key])["name"] if key[0] == "limit" else key[-1] for key in newer
    ]
    if not (change.keep_newer and newer):
        return Outlook(before=policy, after=change.policy, undone=names)
    merged = {key: value for key, value in wanted.items() if key not in newer or key in present}
    merged |= {key: present[key] for key in newer if key in present}
    after = {key[0]: value for key, value in merged.items() if len(key) == 1}
    after["costs"] = {key[1]: value for key, value in merged.items() if key[0] == "costs"}
    after["constraints"] = _named_apart(each for key, each in merged.items() if key[0] == "limit")
    own = {"note": change.policy["note"]}
    if order := change.policy.get("class_order") or policy.get("class_order"):
        own["class_order"] = order
    return Outlook(before=policy, after=after | own, kept=names)


def _is_newer(key: Key, present: Settings, wanted: Settings, known: list[Settings]) -> bool:
    """Whether the change would overwrite this limit or field without its author meaning to.

    It is newer if no policy that the author knew had it so. If an earlier scheduled change set it,
    it is newer where the author left it as it stood, unless that would keep a looser limit. A
    change that alters nothing is meant to undo the one before it, as when shifts take turns.
    """

    def differs(one: Settings, other: Settings, key: Key = key) -> bool:
        return bool(_plain(one.get(key)) != _plain(other.get(key)))

    if not differs(present, wanted):
        return False
    if all(differs(present, each) for each in known):
        return True
    if differs(known[0], wanted):
        return False
    alters_nothing = not any(differs(known[0], wanted, each) for each in {**known[0], **wanted})
    if alters_nothing and (key[0] != "limit" or differs(known[-2], known[-1])):
        return False
    if key[0] != "limit":
        return True
    return key in present and (key not in wanted or present[key]["max"] <= wanted[key]["max"])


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
        elif outlook and (lost := [each.name for each in outlook.dropped_limits]):
            notices.append(f"{name} will drop the limit {', '.join(lost)}.")
    return notices


def _settings(stored: Json) -> Settings:
    """A policy's fields, and its limits by what they measure, each with its own guarantee."""
    parsed = parse_policy(stored).as_asked()
    policy = parsed.model_dump(mode="json")
    limits, costs, seen = policy.pop("constraints"), policy.pop("costs"), Counter[str]()
    settings: Settings = {(name,): value for name, value in policy.items() if name != "note"}
    settings |= {("costs", name): value for name, value in costs.items()}
    for limit, constraint in zip(limits, parsed.constraints, strict=True):
        subject = constraint.subject
        seen[subject] += 1
        firm = {"guarantee": limit["guarantee"] or policy["guarantee"]}
        settings["limit", subject, str(seen[subject])] = limit | firm
    return settings


def _plain(value: Any) -> Any:
    """What a limit is on may be spelt in several ways, and is in its key already."""
    if isinstance(value, dict) and "max" in value:
        return {name: each for name, each in value.items() if name not in _SUBJECT}
    return value


def _named_apart(limits: Iterable[Json]) -> Sequence[Json]:
    named: list[Json] = []
    for limit in limits:
        is_taken = any(each["name"] == limit["name"] for each in named)
        named.append(limit | {"name": None} if is_taken else limit)
    return named
