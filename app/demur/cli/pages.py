"""Writes the HTML page of a command. `what` names it in an error."""

from pathlib import Path

from demur.errors import InvalidInput


def check_destination(out: Path, what: str) -> None:
    """Asked before the work is done. The suffix keeps a slip from overwriting a table."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InvalidInput(f"--out must name a file that ends in .html, not {out}.")
    if not out.parent.is_dir():
        raise InvalidInput(f"The {what} cannot be written to {out}: {out.parent} is no folder.")
    if out.is_dir():
        raise InvalidInput(f"The {what} cannot be written to {out}: it is a folder.")


def write_page(out: Path, page: str, what: str) -> None:
    try:
        out.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InvalidInput(f"The {what} cannot be written to {out}: {error.strerror}.") from None
