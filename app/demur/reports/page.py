"""Puts the sections together as one HTML page that needs nothing else."""

import json
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from demur.reports import ambiguity, calibration, decision_map, frontier, ranking
from demur.reports.confusion import tabulate
from demur.reports.figures import house_style
from demur.reports.subject import Subject
from demur.reports.summary import summarise
from demur.rules.certify.bounds import rows_needed
from demur.rules.certify.tightest_limits import tightest_limits
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import percent
from demur.version import __version__


def render_report(subject: Subject) -> str:
    """The same subject gives the same page. Sections that the model cannot give are left out."""
    with house_style():
        sections = _measure(subject)
    return (
        load_templates()
        .get_template("report.html")
        .render(
            subject=subject,
            model=subject.model,
            policy=subject.policy,
            policy_json=policy_json(subject.policy),
            version=__version__,
            rows_needed=rows_needed,
            **sections,
        )
    )


def load_templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("demur.reports"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    templates.filters |= {"count": "{:,}".format, "share": _share, "percent": percent}
    return templates


def policy_json(policy: Policy) -> str:
    """As short as it can be written."""
    document = policy.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return json.dumps(document, ensure_ascii=False)


def _measure(subject: Subject) -> dict[str, Any]:
    evidence, policy = subject.evidence, subject.policy
    shown, explored = subject.shown.rows, subject.explored.rows
    probabilities = shown.scores.posteriors[policy.posterior]
    points = frontier.trace(evidence, policy)
    posteriors = ranking.posterior_curves(explored)
    baseline = posteriors[policy.posterior]
    criteria = ranking.criterion_curves(explored, policy.posterior)
    calibrated = calibration.measure(probabilities, shown.labels)
    doubts = ambiguity.split_doubt(shown.scores, probabilities.argmax(axis=1), shown.labels)
    plane = decision_map.sample_plane(subject)
    return {
        "summary": summarise(subject),
        "confusion": tabulate(subject),
        "tightest_limits": tightest_limits(evidence, policy.confidence),
        "points": points,
        "quality": explored.quality(),
        "baseline": baseline,
        "criteria": criteria,
        "calibration": calibrated,
        "doubts": doubts,
        "charts": {
            "map": plane and decision_map.draw(subject, plane),
            "frontier": points and frontier.draw(points, subject.guarantee),
            "posteriors": ranking.draw_posteriors(list(posteriors.values())),
            "criteria": criteria and ranking.draw_criteria(criteria, baseline),
            "calibration": calibration.draw(calibrated),
            "ambiguity": doubts and ambiguity.draw(doubts),
        },
    }


def _share(share: float) -> str:
    """A measured share, which never rounds to none or to all."""
    if 1e-9 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1 - 1e-9:
        return ">99.9%"
    return f"{abs(share):.1%}"
