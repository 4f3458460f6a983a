"""Numbers as text. A bound is rounded outwards, so that it is still a bound."""

import math
from typing import Literal

Rounding = Literal["nearest", "up", "down"]

_NOISE = 1e-9


def amount(value: float, rounding: Rounding = "nearest") -> str:
    """Such as 1,204 or 12.5."""
    return _rounded(value, 0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 3, rounding)


def rate(value: float, is_share: bool, rounding: Rounding = "nearest") -> str:
    """To three figures, and as a percentage if it is a share."""
    shown = 100 * value if is_share else value
    places = min(max(2 - math.floor(math.log10(abs(shown))), 0), 8) if shown else 0
    return _rounded(shown, places, rounding) + "%" * is_share


def stated(value: float, is_share: bool = True) -> str:
    """A number of the policy's, which is never rounded."""
    return f"{100 * value:.10g}%" if is_share else f"{value:.10g}"


def measured(share: float) -> str:
    """A measured share, which never rounds to none or to all."""
    if 1e-9 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1 - 1e-9:
        return ">99.9%"
    return f"{abs(share):.1%}"


def _rounded(value: float, places: int, rounding: Rounding) -> str:
    scaled = value * 10**places
    slack = _NOISE * abs(scaled)
    whole = {"up": math.ceil(scaled - slack), "down": math.floor(scaled + slack)}
    text = f"{whole.get(rounding, round(scaled)) / 10**places:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text
