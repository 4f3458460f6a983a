"""The program that `reporter` runs: a revision on stdin, and its page on stdout."""

import logging
import pickle
import sys
from contextlib import suppress

from demur.service.runtime.children import step_aside


def main() -> None:
    output = step_aside()
    files, number, policy, rule, result = pickle.load(sys.stdin.buffer)
    # Where the home folder is read-only it would say, each time, that it uses a temporary one.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)

    from demur.model.manifest import read_model
    from demur.reports.page import render_report
    from demur.reports.subject import Subject
    from demur.rules.policy.policy import Policy
    from demur.rules.results.results import Result
    from demur.rules.rule.rule import Rule

    subject = Subject(
        read_model(files.__getitem__, "The active model"),
        Policy.model_validate(policy),
        Rule.from_dict(rule),
        Result.model_validate(result),
        f"Revision {number} of the line",
    )
    with suppress(BrokenPipeError), output as pipe:
        pipe.write(render_report(subject).encode())


if __name__ == "__main__":
    main()
