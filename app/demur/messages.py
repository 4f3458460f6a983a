"""Messages that carry options as data, so that each interface can spell them in its own way.

    "Name one with " + option("sheet") + "."

Text is never searched for options, so a user's `--sheet` in a cell stays as it is. Join messages
with `+`: an f-string would fix their options as flags.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class Caveat(str):
    """A warning that may void a certificate, and that only the user can judge.

    A bundle lists these apart from its other warnings, to be shown beside every certificate.
    """

    __slots__ = ()


class CommandOption(NamedTuple):
    """`name` is the command's flag, with underscores. `value` is one that the message suggests."""

    name: str
    value: str | None = None


Spelling = Callable[[CommandOption], str | None]
"""How an interface writes an option, or None if it has no such option."""


def as_flag(option: CommandOption) -> str:
    """The command line's spelling, which is the default."""
    flag = "--" + option.name.replace("_", "-")
    return flag if option.value is None else f"{flag} {option.value}"


class _Advice(NamedTuple):
    message: "Message"
    otherwise: str


@dataclass(frozen=True)
class Message:
    pieces: tuple[str | CommandOption | _Advice, ...] = ()

    def __add__(self, other: "str | Message") -> "Message":
        return Message(self.pieces + (other.pieces if isinstance(other, Message) else (other,)))

    def __radd__(self, text: str) -> "Message":
        return Message((text, *self.pieces))

    def __str__(self) -> str:
        return self.spell(as_flag)

    @property
    def starts_with_option(self) -> bool:
        return bool(self.pieces) and isinstance(self.pieces[0], CommandOption)

    def spell(self, spelling: Spelling) -> str:
        """The text for one interface. Outside `advice`, an option that it lacks stays a flag."""
        return "".join(_spell(piece, spelling) for piece in self.pieces)


def option(name: str, value: str | None = None) -> Message:
    return Message((CommandOption(name, value),))


def advice(message: Message, otherwise: str = "") -> Message:
    """`message` where the interface has every option that it names, and else `otherwise`."""
    return Message((_Advice(message, otherwise),))


def _spell(piece: str | CommandOption | _Advice, spelling: Spelling) -> str:
    if isinstance(piece, str):
        return piece
    if isinstance(piece, CommandOption):
        return spelling(piece) or as_flag(piece)
    applies = all(
        spelling(each) for each in piece.message.pieces if isinstance(each, CommandOption)
    )
    return piece.message.spell(spelling) if applies else piece.otherwise
