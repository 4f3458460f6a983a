"""The look that all charts share, and their way into the page as inline SVG.

The colours are Okabe and Ito's, which colour-blind readers can tell apart. None carries a meaning
alone: a dash, a marker, a hatch or a label says the same, as it must on a grey printer.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

INK, GREY, FAINT = "#1c2530", "#6b7683", "#e3e7eb"
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PALETTE = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", RED, "#f0e442")
WIDTH = 9.0  # Inches.
_LONGEST_NAME = 28

_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # Text stays text, so the browser's fonts cover every script.
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "hatch.linewidth": 0.6,
    "savefig.dpi": 170,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw inside this. It sets aside the user's own matplotlibrc, and is not for threads."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib's font only measures the text; the browser draws it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def in_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))


def short(name: str) -> str:
    """A user's name for something, fit for a chart: on one line, and legal in XML."""
    name = "".join(char if char.isprintable() else " " for char in name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def inline(figure: Figure, description: str) -> Markup:
    """The figure as an element that scales with the page, and is read aloud as `description`."""
    document = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.hashsalt": description}):  # Ids: stable, and its own.
        figure.savefig(document, format="svg", metadata=blank)
    root = ElementTree.fromstring(document.getvalue())
    used = set(re.findall(r'(?:url\(|href=")#([\w-]+)', document.getvalue()))
    for element in root.iter():
        # HTML needs no namespaces, and their names are URLs.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {
            name.rpartition("}")[2]: value
            for name, value in element.attrib.items()
            if name != "id" or value in used
        }
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return Markup(ElementTree.tostring(root, encoding="unicode"))
