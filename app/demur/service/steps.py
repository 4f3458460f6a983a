"""What open alarms do to decisions: a warning on each, and with `on_alarm` a hold on all."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import sqlalchemy as sa

from demur.ledger.alarms import open_alarms
from demur.ledger.head import read_head
from demur.ledger.revisions import read_revision
from demur.ledger.steps import add_step, read_step


@dataclass(frozen=True)
class BrokenLimit:
    """An open alarm on a limit. Once it `holds`, it does so until it is acknowledged."""

    alarm: int
    name: str
    holds: bool

    @property
    def warning(self) -> str:
        effect = "Every part is held" if self.holds else "Do not rely on that limit"
        return (
            f"Alarm {self.alarm} is open: the line has broken its limit {self.name!r}. "
            f"{effect} until the alarm is acknowledged."
        )


@dataclass(frozen=True)
class StepState:
    broken: tuple[BrokenLimit, ...] = ()

    @classmethod
    def read(cls, connection: sa.Connection, step: int) -> Self:
        stored = read_step(connection, step)
        return cls(tuple(BrokenLimit(**each) for each in stored.get("broken", ())))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def holds_all(self) -> bool:
        return any(each.holds for each in self.broken)

    @property
    def warnings(self) -> list[str]:
        return [each.warning for each in self.broken]


def update_step(connection: sa.Connection) -> None:
    """Take a step if the open alarms or the policy call for one. The head must be locked."""
    head = read_head(connection)
    before = StepState.read(connection, head.step)
    holding = {each.alarm for each in before.broken if each.holds}
    must_hold = read_revision(connection, head.revision).policy.get("on_alarm") == "hold"
    after = StepState(
        tuple(
            BrokenLimit(alarm.id, alarm.name, must_hold or alarm.id in holding)
            for alarm in open_alarms(connection)
            if alarm.kind == "constraint"
        )
    )
    if after != before:
        add_step(connection, head, after.to_dict())
