"""A part that did not ship must not get through by being measured until it passes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from demur.deciding.holds import Hold
from demur.tables.cells import quote, read_flag

_GOOD_NAMES = frozenset({"ok", "good", "pass", "passed"})
_REMEDY = (
    "It is held until it is found good, or is sent as `reworked`. If different parts share refs "
    "on this line, set the policy's `retest` to `allow`."
)


class Part(NamedTuple):
    """What is known of the part that a ref names, since it was last reworked.

    decision  the one that stands for it: its latest, unless an earlier one is in the queue
    waits     whether it is in the queue
    label     the label that it left with, if nobody saw it
    found     its latest outcome
    """

    decision: int
    waits: bool = False
    label: str | None = None
    found: str | None = None


@dataclass
class Retests:
    """Follows parts from one decision to the next. `noun` is what those are numbered by."""

    classes: Sequence[str]
    parts: dict[str, Part] = field(default_factory=dict)
    noun: str = "decision"

    def __post_init__(self) -> None:
        self._good = {name for name in self.classes if name.casefold() in _GOOD_NAMES}

    def check(self, ref: str, number: int, decision: dict[str, Any]) -> bool:
        """Hold the decision if its part has not earned another try, and say whether it is so."""
        part = None if read_flag(decision.get("reworked")) is True else self.parts.get(ref)
        objection = part and self._objection(part, decision["label"])
        if objection:
            Hold("retest", f"The ref {quote(ref)} {objection}. {_REMEDY}").apply(decision)
        if not (part and part.waits):
            label = None if decision["hold"] else decision["label"]
            self.parts[ref] = Part(number, decision["hold"], label, part.found if part else None)
        return bool(objection)

    def forget_if_shipped(self, ref: str) -> None:
        """To save memory where no outcome can come: such a part is as free as a new one."""
        if self.parts[ref].label in self._good:
            del self.parts[ref]

    def _objection(self, part: Part, label: str | None) -> str | None:
        """Where no class's name marks it as good, a part may only keep the class that it has."""
        passing: Collection[str | None] = self._good or [label]
        where = f"{self.noun} {part.decision}"
        if part.waits or not (part.label or part.found):
            return f"was held in {where}, and has not been inspected"
        if part.found and part.found not in passing:
            return f"was found to be {quote(part.found)}"
        if part.label and part.label not in passing:
            return f"was labelled {quote(part.label)} in {where}"
        return None
