"""Whether a name is more likely a slip in typing another than a name of its own."""

import re
from collections.abc import Iterable
from itertools import groupby
from unicodedata import combining, normalize

from demur.tables.cells import Values, fold

_SHORTEST = 4  # Shorter names are often one letter apart on purpose: ok and nok.
_WORD = re.compile(r"[^\s_]+")
# A hyphen between letters is a space. Elsewhere it may be a sign, as in A- or -1.
_JOINER = re.compile(r"(?<=[^\W\d_])-(?=[^\W_])")
# What tells the members of a series apart: type 2, grade B, A+.
_CODE = re.compile(r"\d+|\b[^\W\d]\b|\b[ivx]+\b|[+\-<>]")


def name_meant(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one is, or else the first that it is a misspelling of."""
    names = list(known)
    if (same := Values(names).find(name)) is not None:
        return same
    words = _words(name)
    return next((each for each in names if _are_alike(words, _words(each))), None)


def _words(name: str) -> list[str]:
    plain = "".join(each for each in normalize("NFKD", fold(name)) if not _is_accent(each))
    return _WORD.findall(normalize("NFC", _JOINER.sub(" ", plain)))


def _is_accent(letter: str) -> bool:
    return bool(combining(letter)) and letter < "\u0370"  # In other scripts a mark makes a letter.


def _are_alike(one: list[str], other: list[str]) -> bool:
    first, second = "".join(one), "".join(other)
    if first == second:
        return True
    if _CODE.findall(" ".join(one)) != _CODE.findall(" ".join(other)):
        return False
    if min(len(first), len(second)) > 1 and _undoubled(first) == _undoubled(second):
        return True
    return max(len(first), len(second)) >= _SHORTEST and _are_one_slip_apart(first, second)


def _undoubled(text: str) -> list[str]:
    return [letter for letter, _ in groupby(text)]


def _are_one_slip_apart(one: str, other: str) -> bool:
    """A letter is missing, swapped with the next, or wrong. Not the first: dust is not rust."""
    pairs = enumerate(zip(one, other, strict=False))
    shared = next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
    short, long = sorted((one[shared:], other[shared:]), key=len)
    if len(short) < len(long):
        return short == long[1:]
    return (shared > 0 and short[1:] == long[1:]) or short == long[1::-1] + long[2:]
