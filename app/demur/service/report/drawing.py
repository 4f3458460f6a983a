"""Draws a revision's report, as a task for a child process."""

import logging
from collections.abc import Mapping

from demur.model.bundle.manifest import read_model
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Result
from demur.rules.rule.rule import Rule
from demur.service.revisions.resources import Revision


def draw_report(files: Mapping[str, bytes], revision: Revision) -> bytes:
    # Where the home folder is read-only it would say, each time, that it uses a temporary one.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)

    # Imported here, since a worker imports this module too.
    from demur.reports.page import render_report
    from demur.reports.subject import Subject

    subject = Subject(
        read_model(files.__getitem__, "The active model"),
        Policy.model_validate(revision.policy),
        Rule.from_dict(revision.rule),
        Result.model_validate(revision.result),
        f"Revision {revision.revision} of the line, of {revision.at:%Y-%m-%d %H:%M} UTC",
    )
    return render_report(subject).encode()
