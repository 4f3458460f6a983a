"""Options for reading a table, for what cannot be told from the file itself."""

from dataclasses import dataclass

from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.cells import quote

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_NAMES = {"point": ".", "comma": ","}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The commands' options of the same names. None means the default, or detection.

    separator  one character, or `tab`, `space`, `comma` or `semicolon`
    decimal    `.` or `,`, also as `point` or `comma`
    encoding   of a text file, by its Python name; UTF-8 if None
    sheet      the name of a workbook's sheet, or its number from 1
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(separator) != 1 or separator in '"\r\n\0':
                raise InvalidInput(
                    option("separator") + f" takes one character or `tab`, not {quote(separator)}.",
                    field="separator",
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal is not None:
            decimal = _DECIMAL_NAMES.get(self.decimal, self.decimal)
            if decimal not in (".", ","):
                raise InvalidInput(
                    option("decimal") + f" takes `point` or `comma`, not {quote(decimal)}.",
                    field="decimal",
                )
            object.__setattr__(self, "decimal", decimal)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InvalidInput(
                    option("encoding")
                    + f" takes a name such as cp1252, not {quote(self.encoding)}.",
                    field="encoding",
                ) from None


DEFAULTS = ReadOptions()
