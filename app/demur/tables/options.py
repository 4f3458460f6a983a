"""What a user may say of a table's columns. Each option is stated once, with its flag's help."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from demur.errors import InvalidInput
from demur.messages import option

MOST_SEGMENT_COLUMNS = 4

Texts = tuple[str, ...]


class Flag(NamedTuple):
    """How the command line offers a field. A repeated flag has the singular as its `name`."""

    help: str
    metavar: str | None = None
    name: str | None = None
    default: str | None = None  # What the help says of a default that depends on other things.


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """An export of decisions carries these, so that a refit can repeat them."""

    ignore: Annotated[Texts, Flag("A column that is no feature. May be repeated.", "COLUMN")] = ()
    features: Annotated[
        Texts, Flag("A column to keep, though it seems an id or a leak.", "COLUMN", "feature")
    ] = ()
    categories: Annotated[
        Texts, Flag("A column of categories, even if they are numbers.", "COLUMN", "category")
    ] = ()
    numbers: Annotated[
        Texts, Flag("A column of numbers, even if they look like ids.", "COLUMN", "number")
    ] = ()
    missing: Annotated[
        Texts, Flag("A value that means missing, such as -9999 or ND.", "VALUE")
    ] = ()
    keep_case: Annotated[bool, Flag("Take ok and OK for two classes or categories.")] = False
    group: Annotated[
        str | None, Flag("The column of lots. A lot stays in one split.", "COLUMN")
    ] = None
    time: Annotated[
        str | None, Flag("The column of times. The latest rows then certify.", "COLUMN")
    ] = None
    segments: Annotated[
        Texts, Flag("A column, such as the machine, to split limits by.", "COLUMN", "segment")
    ] = ()
    scores: Annotated[
        bool, Flag("The columns are another model's probabilities: CLASS or CLASS@MEMBER.")
    ] = False

    def __post_init__(self) -> None:
        """One name or value may stand for a list of them."""
        for name in ("ignore", "features", "categories", "numbers", "missing", "segments"):
            given = getattr(self, name)
            is_one = isinstance(given, str) or not isinstance(given, Iterable)
            object.__setattr__(self, name, tuple(map(str, [given] if is_one else given)))
        if len(self.segments) > MOST_SEGMENT_COLUMNS:
            raise InvalidInput(
                option("segment")
                + f" takes up to {MOST_SEGMENT_COLUMNS} columns, not {len(self.segments)}."
            )

    @property
    def text_columns(self) -> Texts:
        """The columns that are not to be read as numbers."""
        others = [name for name in (self.group, self.time) if name and name not in self.features]
        return (*self.ignore, *self.categories, *self.segments, *others)


NOTHING_STATED = ColumnOptions()
