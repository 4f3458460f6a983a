"""The names that a release's manual shows. They are what it promised, and all that is guarded."""

import re
from pathlib import Path

MANUALS = Path(__file__).with_name("manuals")
_FOR_DEVELOPERS = {"architecture.md", "contributing.md"}
_CODE = re.compile(r"^```.*?^```|`[^`]+`", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"[A-Za-z]\w*")


def names_in_manual(checkout):
    """Every name that its pages for users set as code."""
    pages = [checkout / "README.md", *(checkout / "docs").glob("*.md")]
    texts = [page.read_text() for page in pages if page.name not in _FOR_DEVELOPERS]
    return {name for text in texts for code in _CODE.findall(text) for name in _NAME.findall(code)}


def keep_manual(checkout, version):
    (MANUALS / f"{version}.txt").write_text(" ".join(sorted(names_in_manual(checkout))) + "\n")


def shown_by(release):
    return set((MANUALS / f"{release.name}.txt").read_text().split())


def shown_surface(surface, shown):
    """Less the members of classes that the manual does not name.

    The manual lists every command, flag and setting, and calls every error and every name of the
    package public.
    """
    python = {
        name: thing if "places" in thing else _among(thing, shown | _built_by_users(name))
        for name, thing in surface["python"].items()
    }
    return surface | {"python": python}


def _built_by_users(name):
    return {"__init__"} if name == "Client" else set()


def _among(members, shown):
    return {name: each for name, each in members.items() if name in shown}
