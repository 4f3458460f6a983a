"""A part's context: text that is logged with it and is no feature, such as its press."""

import math
from collections.abc import Container, Iterable, Mapping
from numbers import Real

from demur.errors import InvalidInput
from demur.tables.cells import quote, spell

Context = dict[str, str]

PREFIX = "context."
"""In front of a name in a table's header, a tensor's name or a query."""
MAX_NAMES, MAX_NAME_LENGTH, MAX_VALUE_LENGTH = 16, 64, 200


def read_context(sent: object) -> Context | None:
    """The values as text, less those that are null or empty. None if that leaves nothing."""
    if not isinstance(sent, Mapping):
        raise InvalidInput(
            '`context` must be an object of text by name, such as {"press": "A"}.', field="context"
        )
    if len(sent) > MAX_NAMES:
        raise InvalidInput(
            f"`context` has {len(sent):,} names, and the limit is {MAX_NAMES}.", field="context"
        )
    context = {_name(name): _text(name, value) for name, value in sent.items()}
    return {name: text for name, text in context.items() if text} or None


def context_columns(header: Iterable[str], taken: Container[str]) -> dict[str, str]:
    """By the name in a context, its column. A column that the model has `taken` is not one."""
    columns = (each for each in header if each.startswith(PREFIX) and each not in taken)
    return {column.removeprefix(PREFIX): column for column in columns}


def _name(name: object) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InvalidInput(
            f"A name in `context` has 1 to {MAX_NAME_LENGTH} printable characters, unlike "
            f"{quote(name)}.",
            field="context",
        )
    return name


def _text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str | Real):
        fault = f"must be text, a number or null, not {quote(value)}"
    elif len(text := spell(value)) > MAX_VALUE_LENGTH:
        fault = f"has {len(text):,} characters, and the limit is {MAX_VALUE_LENGTH}"
    elif "\0" in text:  # PostgreSQL would refuse it, and with it every row of the shared commit.
        fault = "cannot hold the character \\u0000"
    else:
        return text
    raise InvalidInput(f"The context {quote(name)} {fault}.", field=PREFIX + name)
