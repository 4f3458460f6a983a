"""A statement for a period, as one HTML page that needs nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from demur.ledger.control.alarms import CLOSED_BY
from demur.reports.templating import render

_CAUSES = {
    "start": "first start",
    "put": "change of limits",
    "restore": "earlier limits restored",
    "schedule": "scheduled change",
    "deploy": "new model",
    "recalibrate": "recalibration",
    "learn": "learned from outcomes",
}
_COUNTS = ("decisions", "audits_answered", "audits_missing")
_MOST_ALIKE = 3

Json = Mapping[str, Any]


def render_statement(statement: Json) -> str:
    """`statement` is the body of GET /statement."""
    shares = {each["name"]: each["is_share"] for each in statement["limits"]}
    layout = {"scale": _scale, "fold_learned": _fold_learned, "fold_repeats": _fold_repeats}
    return render("statement.html", **statement, **layout, causes=_CAUSES, shares=shares)


def _fold_learned(revisions: Sequence[Json]) -> Iterator[Json]:
    """One row for each run of learned models, which change no limit. `last` ends its run."""
    for is_learned, found in groupby(revisions, lambda each: each["cause"] == "learn"):
        run = list(found)
        for rows in [run] if is_learned else [[each] for each in run]:
            totals = {name: sum(each[name] for each in rows) for name in _COUNTS}
            yield {**rows[0], **totals, "last": rows[-1], "count": len(rows)}


def _fold_repeats(alarms: Sequence[Json]) -> list[list[Json]]:
    """Rows of alarms. Those on one subject that the line closed itself share one, if many."""
    alike: dict[object, list[Json]] = {}
    for each in alarms:
        is_routine = each["kind"] in ("budget", "learning") and each["acknowledged_by"] == CLOSED_BY
        alike.setdefault((each["kind"], each["name"]) if is_routine else each["id"], []).append(
            each
        )
    rows = [
        row
        for some in alike.values()
        for row in ([some] if len(some) > _MOST_ALIKE else [[each] for each in some])
    ]
    return sorted(rows, key=lambda row: row[0]["id"])


def _scale(limit: Json) -> dict[str, float] | None:
    """The rate's bounds, its estimate and the limit, with their places along an axis of 100."""
    marks = {name: value for name, value in limit["rate"].items() if value is not None}
    if len({each["max"] for each in limit["versions"]}) == 1:
        mean = limit["max"]
    elif limit["counted"]["estimate"] and limit["allowed"]["estimate"] is not None:
        mean = limit["allowed"]["estimate"] / limit["counted"]["estimate"]
    else:
        return None
    if not marks:
        return None
    marks |= {"limit": mean, "zero": 0.0}
    least, most = min(marks.values()), max(marks.values())
    width = 1.15 * (most - least) or 1.0
    places = {name: round(100 * (value - least) / width, 2) for name, value in marks.items()}
    return places | {"mean": mean}
