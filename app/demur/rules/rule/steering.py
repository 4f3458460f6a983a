"""What a rule stores so that its running limits can move it, with no further solve."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AliasChoices, Field

from demur.rules.rule.stored import StoredBools, StoredFloats

_OR_AS_IN_FORMAT_2 = Field(validation_alias=AliasChoices("counts_rejects", "is_on_people"))


@dataclass(frozen=True, eq=False)
class Control:
    """One limit's handle on a rule.

    account       what is limited. A limit of another name or `max` on it has the same account
    direction     (F, N) how the weights change when a fault's price rises by one typical cost
    price         a fault's price in the solved rule, in typical costs
    base          what it costs before any price. A move scales the sum of the two
    risky         (N + 1,) the labels that can be a fault, and last whether a subset can
    span          the size of the largest fault
    counts_rejects  a reject can be a fault, so screening cannot keep this limit
    is_running    if not, it has an account only so that an alarm can say when it gives way
    steers        whether its price may rise
    cells         those of the rule that it is on, or None for all
    """

    name: str
    account: str
    direction: StoredFloats
    price: float
    base: float
    risky: StoredBools
    span: float
    needs_audits: bool
    counts_rejects: Annotated[bool, _OR_AS_IN_FORMAT_2]
    is_running: bool
    steers: bool
    cells: list[int] | None = None


@dataclass(frozen=True, eq=False)
class Steering:
    """The controls of a policy that has a running limit.

    loosens         whether a price may fall below the solved one. Only if all limits are running
    only_withholds  a move may turn an answer into a reject, and into nothing else. A certificate
                    on a rate that no reject adds to then holds for every move
    fragile         the other tested limits, whose tests hold for the solved rule alone
    """

    classes: tuple[str, ...]
    controls: tuple[Control, ...]
    loosens: bool
    only_withholds: bool
    fragile: list[str]
