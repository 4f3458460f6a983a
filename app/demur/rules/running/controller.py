"""From the accounts to the rule that is served.

This is Jrad's gradient ascent on the multipliers, with the line's outcomes as the gradient.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.scores import Scores
from demur.rules.rule.menu import LABEL, SUBSET, Choice
from demur.rules.rule.rule import Rule
from demur.rules.rule.steering import Steering
from demur.rules.running.account import Account, State


@dataclass(frozen=True)
class Setting:
    """Where one control stands.

    level     the log of the factor on a fault's cost and price
    gave_way  a limit on people is not being kept
    """

    name: str
    account: str
    stake: float = 0.0
    level: float = 0.0
    screening: bool = False
    gave_way: bool = False

    @property
    def state(self) -> State:
        return "screening" if self.screening else "tightened" if self.level > 0 else "normal"

    @property
    def moves(self) -> bool:
        return self.screening or self.level != 0


def choose_settings(steering: Steering, accounts: Mapping[str, Account]) -> tuple[Setting, ...]:
    """One for each control. While a limit on faults is pressed, those on people stand still."""
    pairs = [(control, accounts[control.account]) for control in steering.controls]
    is_pressed = any(
        account.screening or account.level > 0
        for control, account in pairs
        if not control.counts_rejects
    )
    settings = []
    for control, account in pairs:
        least = -math.log1p(control.price / control.base) if steering.loosens else 0.0
        stands = not control.steers or account.screening or (control.counts_rejects and is_pressed)
        settings.append(
            Setting(
                control.name,
                control.account,
                stake=account.stakes[-1] if account.stakes else 0.0,
                level=0.0 if stands else max(account.level, least) + 0.0,
                screening=account.screening,
                gave_way=account.gave_way and (control.is_running or is_pressed),
            )
        )
    return tuple(settings)


def suspended_limits(rule: Rule, settings: Sequence[Setting]) -> list[str]:
    """The limits whose certificates do not apply to the rule at these settings."""
    return rule.steering.fragile if rule.steering and any(each.moves for each in settings) else []


def steer(rule: Rule, settings: Sequence[Setting]) -> Rule:
    """The rule at these settings, which are in the order of its controls."""
    if rule.steering is None or not any(each.moves for each in settings):
        return rule
    weights = rule.weights.copy()
    by_cell = weights if rule.cells else weights[:, None]  # A view.
    risky = np.zeros((by_cell.shape[1], rule.menu.classes + 1), bool)
    for control, setting in zip(rule.steering.controls, settings, strict=True):
        cells = slice(None) if control.cells is None else control.cells
        price = (control.base + control.price) * math.expm1(setting.level)
        by_cell[:, cells] += price * control.direction[:, None]
        risky[cells] |= control.risky & setting.screening
    return SteeredRule(**vars(replace(rule, weights=weights)), solved=rule.weights, risky=risky)


@dataclass(frozen=True, eq=False, kw_only=True)
class SteeredRule(Rule):
    """A rule away from its `solved` weights. Answers that are `risky` (S, N + 1) are screened."""

    solved: Floats
    risky: Bools

    def choose(self, scores: Scores) -> Choice:
        barred = self.novel(scores) | self.screened(scores)
        if self.steering and self.steering.only_withholds:
            solved, moved = (self._answers(each, scores)[1] for each in (self.solved, self.weights))
            barred |= (solved != moved).any(axis=1)
        return self._cheapest(self.weights, scores, barred)

    def screened(self, scores: Scores) -> Bools:
        screened = super().screened(scores)
        if not self.risky.any():
            return screened
        risky = self.risky[self.cells.of(scores)] if self.cells else self.risky
        for weights in (self.solved, self.weights):
            kind, members = self._answers(weights, scores)
            screened |= (kind == LABEL) & (members & risky[:, :-1]).any(axis=1)
            screened |= (kind == SUBSET) & risky[:, -1]
        return screened

    def _answers(self, weights: Floats, scores: Scores) -> tuple[Ints, Bools]:
        return self.menu.unfold(self._cheapest(weights, scores, self.novel(scores)))
