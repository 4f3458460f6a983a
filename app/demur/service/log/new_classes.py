"""Classes that inspectors find and the model lacks: which names may be one, and their alarms."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import sqlalchemy as sa

from demur.errors import InvalidInput
from demur.ledger.control import alarms
from demur.ledger.control.alarms import Alarm
from demur.ledger.control.revisions import read_revision
from demur.ledger.head import Head
from demur.ledger.log.new_classes import read_new_classes
from demur.ledger.log.outcomes import Finding, latest_outcomes
from demur.rules.policy.class_index import ClassIndex
from demur.tables.cells import MISSING_TEXT, fold, quote, spell
from demur.tables.schema.misspellings import name_meant

MOST_NEW_CLASSES, LONGEST_NAME = 100, 100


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


class Register:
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

    def update_alarms(self, locked: Head) -> list[Alarm]:
        """Call it once the outcomes are stored. Gives the alarms that it raised.

        An open alarm follows the count. An acknowledged one returns at 10 parts, at 100, and so on.
        """
        connection, before, after = (
            self._connection,
            self._before,
            read_new_classes(self._connection),
        )
        changed = sorted(name for name in before | after if before.get(name) != after.get(name))
        if not changed:
            return []
        opened = {
            each.name: each for each in alarms.open_alarms(connection) if each.kind == "new_class"
        }
        raised = []
        for name in changed:
            parts, earlier = after.get(name, 0), before.get(name, 0)
            if name in opened and not parts:
                alarms.acknowledge_alarm(connection, locked, opened[name].id, alarms.CLOSED_BY)
            elif name in opened:
                alarms.reword_alarm(
                    connection, opened[name].id, _word_alarm(name, parts), parts=parts
                )
            elif name not in self._active and _digits(parts) > _digits(earlier):
                model, detail = (
                    read_revision(connection, locked.revision).model,
                    _word_alarm(name, parts),
                )
                raised.append(
                    alarms.add_alarm(
                        connection, "new_class", name, locked.revision, model, detail, parts=parts
                    )
                )
        return raised


def describe_new_classes(
    parts: Mapping[str, int], active: Collection[str]
) -> list[dict[str, object]]:
    return [
        {"class": name, "parts": count, "learned": name in active} for name, count in parts.items()
    ]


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
