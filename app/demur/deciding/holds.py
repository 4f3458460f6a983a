"""Holds beside the rule. The decision keeps the rule's answer, and a person sees the part."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

Reason = Literal["no_policy", "stuck", "retest", "old_rule"]
REASONS: tuple[Reason, ...] = get_args(Reason)


class Hold(NamedTuple):
    reason: Reason
    warning: str

    def apply(self, decision: dict[str, Any]) -> None:
        """A reject keeps its own reason. Of several holds, the last gives the reason."""
        if not decision["rejected"]:
            decision["reason"] = self.reason
        decision["hold"], decision["warnings"] = True, [*decision["warnings"], self.warning]


NO_POLICY = Hold(
    "no_policy",
    "Nobody has stated limits yet, so every part is held. State a policy, even an empty one.",
)
OLD_RULE = Hold(
    "old_rule",
    "An earlier release solved this rule, and it is not safe to ship on, so every part is held. "
    "GET /constraints says why.",
)


def apply_holds(
    decisions: Sequence[dict[str, Any]], on_all: Sequence[Hold], by_row: Mapping[int, Hold]
) -> None:
    for hold, decision in product(on_all, decisions):
        hold.apply(decision)
    for row, hold in by_row.items():
        hold.apply(decisions[row])
