"""Prints text that may hold a user's own, which must not be able to steer the terminal."""

import typer


def say(text: str = "") -> None:
    typer.echo(_printable(text))


def tell(text: str) -> None:
    """Speak to the person, beside output that is meant for a program."""
    typer.echo(_printable(text), err=True)


def warn(text: str, label: str = "Warning") -> None:
    colour = "red" if label == "Error" else "yellow"
    typer.echo(f"{typer.style(label, fg=colour, bold=True)}: {_printable(text)}", err=True)


def _printable(text: str) -> str:
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in text
    )
