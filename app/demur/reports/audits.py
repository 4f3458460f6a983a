"""The fair sample in an export of decisions: its audits.

The other rows with an outcome were inspected because the model doubted them, or because somebody
complained. They say nothing of how often a part that shipped was wrong.
"""

from collections.abc import Sequence

import pandas as pd

from demur.errors import InvalidInput
from demur.tables.exports.checks import check_audits
from demur.tables.exports.reading import find_audits, read_export


def answered_audits(
    export: pd.DataFrame, name: str, target: str, segments: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """Their features as sent with the outcome in `target`, and what may make them unfair."""
    audited, answered = find_audits(export)
    if not (audited & answered).any():
        remedy = "Record their" if audited.any() else "Give the policy an `audit` share, record the"
        raise InvalidInput(
            f"{name} is an export of decisions in which no audit has an outcome (audits: "
            f"{audited.sum():,}). Only audits are drawn at random, so no rate can be taken from "
            f"other rows. {remedy} outcomes, and export again."
        )
    warnings = []
    if lost := int((audited & ~answered).sum()):
        warnings.append(
            f"Audits with no outcome were left out: {lost:,} of {audited.sum():,}. If hard parts "
            "are the last to be inspected, every figure here is too good: record their outcomes, "
            "or export with an `until` by which all were answered."
        )
    warnings += check_audits(export, name)
    read = read_export(export, target, segments)
    return read.table[read.audited], [*read.evening, *warnings]
