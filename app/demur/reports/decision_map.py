"""The rule's answer at every point of the plane, for a model of two features."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from scipy.ndimage import distance_transform_edt, label, maximum_filter, minimum_filter

from demur.arrays import Bools, Floats, Ints
from demur.model.plane import MOST_CATEGORIES, axis, first_segment, has_plane, points
from demur.reports import charts
from demur.reports.subject import Subject
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL, SUBSET

IN_SUBSET, UNCERTAIN, NOVEL = -1, -2, -3
_HELD = {
    IN_SUBSET: ("subset", "#ffffff", "////"),
    UNCERTAIN: ("reject: uncertain", "#8a949f", ""),
    NOVEL: ("reject: novel", "#ffffff", ""),
}
_CELLS = 241
_STRIDE = 4
_ROOM = 7  # Cells.
_MOST_DOTS = 1500


@dataclass(frozen=True)
class Plane:
    """`regions` (len(up), len(across)) holds a class's index, IN_SUBSET, UNCERTAIN or NOVEL."""

    across: Floats
    up: Floats
    regions: Ints


def sample_plane(subject: Subject) -> Plane | None:
    model = subject.model
    if not has_plane(model):
        return None
    across, up = (axis(model, column, _CELLS) for column in (0, 1))
    # From coarse to fine: a new point is scored only if the points around it disagree.
    regions = _answer(subject, *np.meshgrid(across[::_STRIDE], up[::_STRIDE]))
    for stride in (_STRIDE // 2, _STRIDE // 4):
        border = maximum_filter(regions, 3) != minimum_filter(regions, 3)
        regions, border = (part.repeat(2, 0).repeat(2, 1)[:-1, :-1] for part in (regions, border))
        border[::2, ::2] = False
        lines, columns = np.nonzero(border)
        regions[border] = _answer(subject, across[stride * columns], up[stride * lines])
    return Plane(across, up, regions)


def _answer(subject: Subject, across: Floats, up: Floats) -> Ints:
    """The region of each point, in the shape of its coordinates."""
    model, rule = subject.model, subject.rule
    x = points(model, across, up)
    answers = decide(rule, model.score(x, rule.criteria, first_segment(model, len(x))))
    return np.select(
        [answers.kind == LABEL, answers.kind == SUBSET, answers.novel],
        [answers.members.argmax(axis=1), IN_SUBSET, NOVEL],
        UNCERTAIN,
    ).reshape(across.shape)


def draw(subject: Subject, plane: Plane) -> Markup:
    figure = charts.new_figure(6.0)
    axes = figure.subplots()
    axes.grid(visible=False)
    axes.spines[:].set_visible(True)
    key = []
    for region in np.unique(plane.regions)[::-1].tolist():
        inside = plane.regions == region
        if region in _HELD:
            name, colour, hatch = _HELD[region]
            key.append(Patch(facecolor=colour, edgecolor=charts.GREY, hatch=hatch, label=name))
            _fill(axes, plane, inside, to_rgb(colour), hatch)
        else:
            red, green, blue = (0.62 + 0.38 * part for part in to_rgb(_colour(region)))
            _fill(axes, plane, inside, (red, green, blue), "")
            _name(axes, plane, inside, subject.model.classes[region])
    if subject.shown.x is not None:
        _scatter(axes, subject, subject.shown.x)
    axes.set(xlim=plane.across[[0, -1]], ylim=plane.up[[0, -1]])
    for side, feature in zip((axes.xaxis, axes.yaxis), subject.model.schema.features, strict=True):
        side.set_label_text(charts.short(feature.name))
        if names := feature.categories[:MOST_CATEGORIES]:
            side.set_ticks(range(len(names)), [charts.short(name) for name in names])
    if subject.model.schema.features[0].categories:
        axes.tick_params("x", labelrotation=30, labelrotation_mode="xtick")
    if handles := [*key, *axes.get_legend_handles_labels()[0]]:
        figure.legend(handles=handles, loc="outside upper right", ncols=5, handleheight=1.3)
    return charts.inline(figure, "The answer at each pair of values of the two features")


def _colour(index: int) -> str:
    return charts.PALETTE[index % len(charts.PALETTE)]


def _fill(
    axes: Axes, plane: Plane, inside: Bools, colour: tuple[float, float, float], hatch: str
) -> None:
    area = axes.contourf(
        plane.across, plane.up, inside.astype(float), [0.5, 1.5], colors=[colour], hatches=[hatch]
    )
    area.set(edgecolor=charts.GREY, hatchcolor=charts.GREY, linewidth=0.5, rasterized=True)


def _name(axes: Axes, plane: Plane, inside: Bools, name: str) -> None:
    """Write a class's name deep in its widest patch, and in every other that has room."""
    depth = np.asarray(distance_transform_edt(np.pad(inside, 1)))[1:-1, 1:-1]
    patches, count = label(depth >= min(_ROOM, depth.max()))  # A narrow neck parts two patches.
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
    for patch in range(1, count + 1 if depth.max() >= _ROOM else 2):
        place = np.unravel_index(np.where(patches == patch, depth, 0).argmax(), depth.shape)
        at = plane.across[place[1]], plane.up[place[0]]
        text = axes.annotate(charts.short(name), at, ha="center", va="center", bbox=box)
        text.set(fontweight="bold", in_layout=False)


def _scatter(axes: Axes, subject: Subject, x: Floats) -> None:
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(x))[:_MOST_DOTS]
    spread = [0.35 * (feature.kind == "category") for feature in subject.model.schema.features]
    across, up = (x[rows] + spread * rng.uniform(-1, 1, (len(rows), 2))).T
    wrong = subject.wrong[rows]
    colours = [_colour(truth) for truth in subject.shown.rows.labels[rows[~wrong]]]
    axes.scatter(across[~wrong], up[~wrong], 9, colours or None, linewidths=0, rasterized=True)
    axes.scatter([], [], 14, charts.GREY, linewidths=0, label="row")
    axes.scatter(
        across[wrong], up[wrong], 20, charts.INK, marker="x", linewidths=1, label="wrong answer"
    )
