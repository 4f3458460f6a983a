"""An even sample of audits whose chances differ, in time or from part to part.

An estimate gives each audit the weight 1/chance. A certificate counts its rows, so it needs a
sample in which every part had the same chance. Thinning gives one: an audit with the chance a is
kept with the chance floor/a, by a hash of its id that has nothing to do with its outcome.
"""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.messages import Caveat

SLIVER = 0.02
"""A stretch at either end of a period, with up to this share of its parts, may be left out."""


@dataclass(frozen=True, eq=False)
class ThinnedAudits:
    """Audits for which each part among `ids` had the one chance `floor`, unless it had none.

    kept         (n,) the parts whose audits these are
    audits       how many there were before
    is_whole     no audit was dropped, and no part that had a chance is outside `ids`
    never_drawn  the parts that had no chance
    """

    kept: Bools
    ids: range
    floor: float
    audits: int
    is_whole: bool
    never_drawn: int

    def notes(self, remedy: str) -> list[str]:
        """What the sample leaves out. `remedy` says how to avoid the thinning."""
        notes: list[str] = [Caveat(word_never_drawn(self.never_drawn))] if self.never_drawn else []
        if not self.is_whole:
            notes.append(
                "The parts' chances of an audit differ, so the audits were thinned to an even "
                f"{100 * self.floor:.3g}% of decisions {self.ids.start} to {self.ids.stop - 1}, "
                f"and stand for those alone. That leaves {self.kept.sum():,} of {self.audits:,}. "
                + remedy
            )
        return notes


def thin_audits(
    ids: Ints, chances: Floats, audited: Bools, *, may_start_late: bool
) -> ThinnedAudits:
    """Give every part (n,) of a period, drawn or not, with rising `ids`.

    The floor is the least chance in a span of time. It is never raised by leaving out the parts
    with low chances, since those may be the very ones that are wrong.
    """
    drawable = np.flatnonzero(chances > 0)
    kept, never_drawn = np.zeros(len(ids), bool), len(ids) - len(drawable)
    if not len(drawable):
        return ThinnedAudits(kept, range(0), 1.0, 0, True, never_drawn)
    # In an export that was filtered down to its audits, each row stands for several parts.
    parts = 1 / chances[drawable] if audited.all() else np.ones(len(drawable))
    span = drawable[_best_span(chances[drawable], parts, may_start_late=may_start_late)]
    floor, audits = float(chances[span].min()), span[audited[span]]
    kept[audits] = [_uniform(int(ids[each])) * chances[each] < floor for each in audits]
    is_whole = len(span) == len(drawable) and bool(kept[audits].all())
    sampled = range(int(ids[span[0]]), int(ids[span[-1]]) + 1)
    return ThinnedAudits(kept, sampled, floor, int(audited.sum()), is_whole, never_drawn)


def _best_span(chances: Floats, parts: Floats, *, may_start_late: bool) -> slice:
    """The span with the most parts × audits, judged by the chances and never by the outcomes.

    A stretch with few audits would thin all the others, so it may be better left out: a sliver at
    either end, or with `may_start_late` any at the start.
    """
    before = np.append(0, parts.cumsum())
    sliver = SLIVER * before[-1]
    stop = int(np.searchsorted(before, before[-1] - sliver))  # The earliest that is allowed.
    starts = stop if may_start_late else int((before[:stop] <= sliver).sum())
    floors = np.minimum.accumulate(chances[:stop][::-1])[::-1][:starts]
    start = int((floors * (before[-1] - before[:starts]) ** 2).argmax())
    floors = np.minimum.accumulate(chances[start:])[stop - start - 1 :]
    return slice(start, stop + int((floors * (before[stop:] - before[start]) ** 2).argmax()))


def word_never_drawn(parts: int) -> str:
    return (
        f"{parts:,} of the period's parts were decided while `audit` was 0. No audit stands for "
        "them, so no figure that rests on audits covers them."
    )


def _uniform(number: int) -> float:
    return int.from_bytes(sha256(b"thin %d" % number).digest()[:6]) / 2**48
