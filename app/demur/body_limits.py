"""Bounds on a JSON body, checked before time or memory is spent on it.

A few megabytes of `[],` become gigabytes of objects. The bounds are far above any useful body,
and are no part of the published schemas.
"""

from typing import Any

import numpy as np

from demur.errors import TooLarge

MAX_VALUES = 1_000_000
MAX_LIST = 100_000
MAX_MEMBERS = 10_000
MAX_TEXT = 100_000
_MOST_CONTAINERS = 1_000_000
_OPENERS = b"[{"


def limit_values(content: bytes, most: int, source: str = "The body") -> None:
    """Refuse JSON with over `most` values, or a million lists and objects, without parsing it."""
    if len(content) <= min(most, _MOST_CONTAINERS):
        return
    most_containers = max(_MOST_CONTAINERS, most // 10)

    def fits(marks: bytes) -> bool:
        containers = sum(map(marks.count, _OPENERS))
        return containers <= most_containers and containers + marks.count(b",") <= most

    if not fits(content) and not fits(_outside_text(content)):
        raise TooLarge(
            f"{source} is over the limit of {most:,} values, or of {most_containers:,} lists and "
            "objects. Send less at a time.",
            field="body",
            limit=most,
        )


def _outside_text(content: bytes) -> bytes:
    codes = np.frombuffer(content.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    return codes[~np.logical_xor.accumulate(codes == ord('"'))].tobytes()


def limit_sizes(document: Any, longest_list: int = MAX_LIST) -> None:
    """Refuse a document with a list, an object or a text that is too long."""
    bounds: dict[type, int] = {list: longest_list, dict: MAX_MEMBERS, str: MAX_TEXT}
    waiting: list[tuple[tuple[Any, ...], Any]] = [((), document)]
    while waiting:
        path, value = waiting.pop()
        if (most := bounds.get(type(value))) is None:
            continue
        if len(value) > most:
            field = ".".join(str(step)[:100] for step in path[:10]) or "body"
            unit = "characters" if isinstance(value, str) else "entries"
            raise TooLarge(
                f"`{field}` has {len(value):,} {unit}, and the limit is {most:,}.",
                field=field,
                limit=most,
            )
        if isinstance(value, dict):
            waiting += [(path, name) for name in value if len(name) > MAX_TEXT]
        if not isinstance(value, str):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [
                ((*path[:10], step), each)
                for step, each in inner
                if isinstance(each, list | dict) or (isinstance(each, str) and len(each) > MAX_TEXT)
            ]
