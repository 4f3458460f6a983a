"""What the line changes by itself within a revision.

An open alarm puts a warning on each decision, and with `on_alarm` a hold on all. A running limit
moves the rule.
"""

from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from demur.ledger.control.alarms import open_alarms
from demur.ledger.control.revisions import read_revision
from demur.ledger.control.steps import add_step, read_step
from demur.ledger.head import read_head
from demur.rules.running.controller import Setting
from demur.service.accounts import review_accounts, update_alarms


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
    """`settings` go with the controls of `revision`'s rule. Without any, that is 0."""

    broken: tuple[BrokenLimit, ...] = ()
    revision: int = 0
    settings: tuple[Setting, ...] = ()

    @classmethod
    def read(cls, connection: sa.Connection, step: int) -> "StepState":
        return cls.from_dict(read_step(connection, step))

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "StepState":
        return _STORED.validate_python(stored)

    @property
    def holds_all(self) -> bool:
        return any(each.holds for each in self.broken)

    @property
    def moves_rule(self) -> bool:
        return any(each.moves for each in self.settings)

    @property
    def warnings(self) -> list[str]:
        return [each.warning for each in self.broken]

    def audit_share(self, stated: float) -> float:
        """The chance of an audit, given the policy's."""
        return 1.0 if self.holds_all else stated


_STORED = TypeAdapter(StepState)


def update_step(connection: sa.Connection) -> None:
    """Take a step if the alarms, the accounts or the policy call for one. Lock the head first."""
    head = read_head(connection)
    before = StepState.read(connection, head.step)
    holding = {each.alarm for each in before.broken if each.holds}
    revision = read_revision(connection, head.revision)
    must_hold = revision.policy.get("on_alarm") == "hold"  # A policy of demur 0.1 has none.
    broken = tuple(
        BrokenLimit(alarm.id, alarm.name, must_hold or alarm.id in holding)
        for alarm in open_alarms(connection)
        if alarm.kind == "constraint"
    )
    settings = review_accounts(connection, head, revision)
    after = StepState(broken, head.revision if settings else 0, settings)
    if after != before:
        add_step(connection, head, asdict(after))
        update_alarms(connection, head, revision, before.settings, settings)
