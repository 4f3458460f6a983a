"""The rows that a bundle holds so that its line can learn. Only `fit --keep-rows` starts this."""

from collections.abc import Mapping
from dataclasses import dataclass

from demur.arrays import Bools, Floats, Ints
from demur.model.files import PICTURE_FILES
from demur.model.repeats import REPEATS

FIRST_TABLE, CARRIED = "rows.safetensors", "carried.safetensors"
MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 20_000, 5_000_000, 1_000  # Of the first table.
CLASS_ROWS = 50  # Of each class, whatever the size of the table.
NEW_CLASS_ROWS = 10  # The outcomes that it takes to learn a class.


@dataclass(frozen=True)
class FirstTable:
    """Rows of the table that the first model was fitted on, in random order.

    A later model only appends categories and classes, so every descendant shares this file.

    x       (n, d) as `Schema.encode` gives them
    labels  (n,)
    tunes   (n,) the rows that may be held out, in whole lots
    segment (n,) their codes, if the model has segments
    """

    x: Floats
    labels: Ints
    tunes: Bools
    segment: Ints | None = None


@dataclass(frozen=True)
class CarriedRows:
    """The latest outcomes of the classes that are rare in the first table, or absent from it.

    They pass from model to model, so that a class outlives the pruning of its decisions.

    decisions  (n,) their ids
    labels     (n,) indices into the model's classes
    """

    decisions: Ints
    x: Floats
    labels: Ints


def inherited_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Those of a bundle's files that a later model keeps: those of its table and its camera."""
    kept = FIRST_TABLE, CARRIED, REPEATS, *PICTURE_FILES
    return {name: files[name] for name in kept if name in files}
