"""Whether the audits in an export of decisions are a fair sample of its period."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from demur.arrays import Bools, Floats
from demur.errors import InvalidInput
from demur.tables.exports.reading import find_audits, find_chances
from demur.tables.schema.columns import as_text

_CUTS = 400  # A stretch of the log starts and ends at one of so many places.
_RESTORED = 10**6  # A line that is restored from a copy skips more ids than this.
_FALSE_WARNINGS = 0.01
_UNEVEN = 1.5  # The ratio of two audit shares that is worth a warning.
_UNCHECKED = (
    "so nothing shows whether it was filtered, or the share of audits changed. Either would bias "
    "every figure from it."
)


def check_audits(export: pd.DataFrame, name: str) -> list[str]:
    """Refuse an export whose audits are surely unfair, and warn of what may make them so."""
    ids = pd.to_numeric(export.get("id", pd.Series([np.nan])), errors="coerce").to_numpy(float)
    if not np.isfinite(ids).all():
        return [f"{name} has rows with no `id`, {_UNCHECKED}"]
    if export.filter(["id", "at"]).duplicated().any():
        raise InvalidInput(
            f"{name} repeats an `id`, as when exports that overlap are joined, so an audit could "
            "count twice. Export the whole period of one line at once."
        )
    if len(np.unique(ids)) < len(ids):
        return [f"{name} joins the exports of several lines, {_UNCHECKED}"]
    ids, (audited, answered) = _without_restores(ids), find_audits(export)
    kinds = set(as_text(export["decision"]))
    chances = find_chances(export)
    is_uneven = chances is not None and np.ptp(chances) > 0
    warnings = _check_filters(name, ids, kinds, audited, answered, is_uneven=bool(is_uneven))
    # Stated chances that differ are allowed for, by weights or by thinning.
    return warnings if is_uneven else warnings + _check_share(ids, audited)


def _without_restores(ids: Floats) -> Floats:
    rising = np.sort(ids)
    steps = np.diff(rising, prepend=rising[:1])
    skipped = np.cumsum(np.where(steps > _RESTORED, steps - 1, 0))
    closed: Floats = ids - skipped[np.searchsorted(rising, ids)]
    return closed


def _check_filters(
    name: str, ids: Floats, kinds: set[str], audited: Bools, answered: Bools, *, is_uneven: bool
) -> list[str]:
    """The log's ids have no gaps, nor have those of one period or revision.

    Where chances differ, the audits alone cannot show the parts that were too seldom drawn.
    """
    absent = int(np.ptp(ids)) + 1 - len(ids)
    # The audits of a line that labels every part look like this too.
    could_be_all_audits = audited.all() and kinds == {"label"}
    if absent and len(kinds) == 1 and not could_be_all_audits:
        raise InvalidInput(
            f"{name} holds only decisions of the kind `{min(kinds)}`, and lacks {absent:,} between "
            "its first and last. Its audits are no fair sample of the line: export again without "
            "the filter `decision`."
        )
    only_by_audit = audited.all() and not answered.all() and len(kinds) > 1
    if not absent or (only_by_audit and not is_uneven):
        return []
    return [
        f"{name} was filtered: it lacks {absent:,} decisions between its first and last. A filter "
        "by `audit=true` does no harm if all parts had the same chance of an audit. Any other, "
        "such as `answered=true`, which hides the audits with no outcome, may bias every figure "
        "from it: export again without it."
    ]


def _check_share(ids: Floats, audited: Bools) -> list[str]:
    """Kulldorff's scan for the stretch whose share of audits is least like that of the rest."""
    audits = np.sort(ids[audited])
    first, end = ids.min(), ids.max() + 1
    some = audits[:: len(audits) * 2 // _CUTS + 1]
    cuts = np.unique(np.r_[first, some, some + 1, end])
    starts, stops = (cuts[side] for side in np.triu_indices(len(cuts), 1))
    inside = np.searchsorted(audits, stops) - np.searchsorted(audits, starts), stops - starts
    outside = len(audits) - inside[0], end - first - inside[1]
    log_ratio = _log_likelihood(*inside) + _log_likelihood(*outside)
    log_ratio -= _log_likelihood(np.array(len(audits)), end - first)
    best = log_ratio.argmax()
    if log_ratio[best] < np.log(len(starts) / _FALSE_WARNINGS):
        return []
    within, elsewhere = (count[best] / rows[best] for count, rows in (inside, outside))
    if max(within, elsewhere) < _UNEVEN * min(within, elsewhere):
        return []
    return [
        f"The share of audits is uneven: {within:.1%} from about id {starts[best]:.0f} to "
        f"{stops[best] - 1:.0f}, and {elsewhere:.1%} elsewhere. Each audit counts once, so "
        "figures and certificates lean to the stretch with more audits, and are not those of the "
        "whole period. Export one stretch at a time, with `since` and `until`."
    ]


def _log_likelihood(count: np.ndarray, rows: Floats) -> Floats:
    share = count / np.maximum(rows, 1)
    return np.asarray(xlogy(count, share) + xlogy(rows - count, 1 - share))
