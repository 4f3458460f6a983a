"""Options for reading a table, for what cannot be told from the file itself."""

from dataclasses import dataclass
from typing import Annotated

from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.cells import quote
from demur.tables.options import Flag

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_NAMES = {"point": ".", "comma": ","}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None leaves it to the default, or to what the file shows."""

    separator: Annotated[str | None, Flag("What separates cells, or `tab`.", "CHAR")] = None
    decimal: Annotated[str | None, Flag("`point` or `comma`.", "MARK")] = None
    encoding: Annotated[str | None, Flag("If not UTF-8: cp1252, utf-16...", "NAME")] = None
    sheet: Annotated[str | None, Flag("A workbook's sheet, or its number.", "NAME")] = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(separator) != 1 or separator in '"\r\n\0':
                raise _refusal("separator", "one character or `tab`", separator)
            object.__setattr__(self, "separator", separator)
        if self.decimal is not None:
            decimal = _DECIMAL_NAMES.get(self.decimal, self.decimal)
            if decimal not in (".", ","):
                raise _refusal("decimal", "`point` or `comma`", decimal)
            object.__setattr__(self, "decimal", decimal)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise _refusal("encoding", "a name such as cp1252", self.encoding) from None


def _refusal(name: str, takes: str, given: str) -> InvalidInput:
    return InvalidInput(option(name) + f" takes {takes}, not {quote(given)}.", field=name)


DEFAULTS = ReadOptions()
