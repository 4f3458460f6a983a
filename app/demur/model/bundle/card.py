"""A model's card, as a bundle stores it and as it is shown. It shows no row of the table."""

import re
from collections.abc import Mapping
from typing import Any

from demur.arrays import Floats
from demur.messages import Caveat
from demur.model.bundle.example import make_example
from demur.model.scoring.scorer import Scorer
from demur.tables.schema.features import Schema

# Formats 1 and 2 keep their caveats among their other warnings, in these words.
_OLDER_CAVEAT = re.compile(
    "promises? too much|give the class away|seem swapped|class mix shifts|Overall error may be"
    "|bias every figure|share of audits is uneven|certificate holds only if|Lots hold from"
)
# A title above the header may name a person, and so may the first cell of a doubtful row.
_TITLES = re.compile("Rows above the header|were read as parts")
_QUOTED_CELL = re.compile(r"""(row \d+) \(['"].*?\)(?=, row \d| and [\d,]+ more|\.$|\. Delete )""")


def card_to_store(card: Mapping[str, Any]) -> dict[str, Any]:
    """A new model has caveats of its own, and none that came with its parent's card."""
    stored = {name: value for name, value in card.items() if name != "example"}
    warnings = card.get("warnings", ())
    caveats = [each for each in warnings if isinstance(each, Caveat)]
    return stored | {"warnings": list(map(_without_titles, warnings)), "caveats": caveats}


def card_to_show(
    stored: Mapping[str, Any], schema: Schema, scorer: Scorer, class_shares: Floats
) -> dict[str, Any]:
    """The example of formats 1 and 2 is a real row, so it is replaced too."""
    warnings = list(map(_without_titles, stored.get("warnings", ())))
    return {
        **stored,
        "example": {"features": make_example(schema, scorer, class_shares)},
        "warnings": warnings,
        "caveats": caveats_of(stored),
    }


def caveats_of(stored: Mapping[str, Any]) -> list[str]:
    return list(stored.get("caveats", filter(_OLDER_CAVEAT.search, stored.get("warnings", ()))))


def _without_titles(warning: str) -> str:
    return _QUOTED_CELL.sub(r"\1", warning) if _TITLES.search(warning) else warning
