"""Classes that inspectors find and the model lacks: which names may be one, and their alarms."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import sqlalchemy as sa
from pydantic import Field

from demur.errors import InvalidInput
from demur.ledger.control import alarms
from demur.ledger.head import Head
from demur.ledger.log.outcomes import Finding, latest_outcomes, read_new_classes
from demur.rules.policy.class_index import ClassIndex
from demur.shapes import ClassName, Resource
from demur.tables.cells import MISSING_TEXT, fold, quote, spell
from demur.tables.schema.misspellings import name_meant

MOST_NEW_CLASSES, LONGEST_NAME = 100, 100


class NewClass(Resource):
    name: ClassName
    parts: int = Field(description="Found to be of it, though their model lacked it.")
    learned: bool = Field(description="The active model has it.")


class NewClasses(Resource):
    new_classes: list[NewClass]


def spell_class(name: str, decided: ClassIndex, active: ClassIndex, *, is_new: bool) -> str:
    """The name as it is stored. `decided` are the classes of the model that made the decision."""
    if not is_new:
        try:
            return decided.names[decided.find(name, "class")]
        except InvalidInput:
            with suppress(InvalidInput):  # It was learned while the part waited.
                return active.names[active.find(name, "class")]
            raise
    known = [*decided.names, *active.names]
    if name in known:
        return name
    name = spell(name)
    if name in known:
        return name
    if fold(name) in MISSING_TEXT or len(name) > LONGEST_NAME or not name.isprintable():
        raise InvalidInput(
            f"class: {quote(name)} cannot name a new class. Give one line of up to {LONGEST_NAME} "
            "characters that a table would not read as missing, and put the rest in `note`.",
            field="class",
        )
    if (meant := name_meant(name, known)) is not None:
        raise _misspelt(name, f"its class {quote(meant)}")
    return name


class NewClassRegister:
    """The new classes on record, as one request leaves them. The head must be locked."""

    def __init__(
        self, connection: sa.Connection, findings: Sequence[Finding], active: Collection[str]
    ) -> None:
        self._connection, self._active = connection, active
        self._before = read_new_classes(connection)
        # A name that this request corrects away altogether may have been the misspelling.
        left = dict(self._before)
        if any(each.new_class and each.truth not in left for each in findings):
            truths = {each.decision: each.truth for each in findings}
            for number, outcome in latest_outcomes(connection, truths).items():
                if outcome.new_class and outcome.truth != truths[number]:
                    left[outcome.truth] -= 1
        self._names = [name for name, parts in left.items() if parts and name not in active]

    def admit(self, finding: Finding) -> None:
        """Refuse a second spelling of a new class, and one class too many."""
        name = finding.truth
        if not finding.new_class or name in self._names or name in self._active:
            return
        if (meant := name_meant(name, self._names)) is not None:
            raise _misspelt(name, f"{quote(meant)}, which is recorded as a new class already")
        if len(self._names) >= MOST_NEW_CLASSES:
            raise InvalidInput(
                f"class: {quote(name)} would be one more than the {MOST_NEW_CLASSES} new classes "
                "that a line may have. Use one of GET /outcomes/new-classes, and put what is "
                "particular to this part in `note`.",
                field="class",
            )
        self._names.append(name)

    def update_alarms(self, locked: Head) -> None:
        """Call it once the outcomes are stored.

        An open alarm follows the count. An acknowledged one returns at 10 parts, at 100, and so on.
        """
        connection, before = self._connection, self._before
        after = read_new_classes(connection)
        changed = sorted(name for name in before | after if before.get(name) != after.get(name))
        opened = alarms.open_alarms(connection) if changed else []
        numbers = {each.name: each.id for each in opened if each.kind == "new_class"}
        for name in changed:
            parts = after.get(name, 0)
            detail = _word_alarm(name, parts)
            if not parts:
                alarms.close_alarms(connection, locked, "new_class", name)
            elif name in numbers:
                alarms.reword_alarm(connection, numbers[name], detail, parts=parts)
            elif name not in self._active and _digits(parts) > _digits(before.get(name, 0)):
                alarms.raise_once(connection, locked, "new_class", name, detail, parts=parts)


def _digits(count: int) -> int:
    return len(str(count)) if count else 0


def _misspelt(name: str, meant: str) -> InvalidInput:
    return InvalidInput(
        f"class: the model has no class {quote(name)}, which looks like a misspelling of {meant}. "
        "Spell it that way, or give a different class a name that differs more.",
        field="class",
    )


def _word_alarm(name: str, parts: int) -> str:
    found = "1 part" if parts == 1 else f"{parts:,} parts"
    return (
        f"Inspectors have found {found} of a new class, {name!r}. A model that lacks it gives such "
        "parts a wrong label or holds them, so check the parts that shipped, and find the cause. "
        'Keep recording it: under `"learn": true` the line learns it from 10 parts on. Otherwise '
        "retrain the model, or fit a new one on the export."
    )
