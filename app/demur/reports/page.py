"""Measures and draws the sections of the model report, and puts them on one page."""

from demur.reports import ambiguity, calibration, decision_map, frontier, ranking
from demur.reports.charts import house_style
from demur.reports.confusion import tabulate
from demur.reports.subject import Subject
from demur.reports.summary import summarise
from demur.reports.templating import render
from demur.rules.certify.bounds import rows_needed
from demur.rules.certify.tightest_limits import tightest_limits


@house_style()
def render_report(subject: Subject) -> str:
    """The same subject gives the same page. Sections that the model cannot give are left out."""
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
    return render(
        "report.html",
        subject=subject,
        model=subject.model,
        policy=policy,
        rows_needed=rows_needed,
        summary=summarise(subject),
        confusion=tabulate(subject),
        tightest_limits=tightest_limits(evidence, policy.confidence),
        points=points,
        quality=explored.quality(),
        baseline=baseline,
        criteria=criteria,
        calibration=calibrated,
        doubts=doubts,
        charts={
            "map": plane and decision_map.draw(subject, plane),
            "frontier": points and frontier.draw(points, subject.guarantee),
            "posteriors": ranking.draw_posteriors(list(posteriors.values())),
            "criteria": criteria and ranking.draw_criteria(criteria, baseline),
            "calibration": calibration.draw(calibrated),
            "ambiguity": doubts and ambiguity.draw(doubts),
        },
    )
