"""The program that the service runs for a report: a revision on stdin, and its page on stdout."""

import logging
import os
import pickle
import signal
import sys
from contextlib import suppress

_NICENESS = 5  # It gives way to predictions, and still ends on a busy machine.


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C on the service needs no traceback.
    files, number, policy, rule, result = pickle.load(sys.stdin.buffer)
    if sys.platform != "win32":
        os.nice(_NICENESS)
    output = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever a library prints is no page.
    # Where the home folder is read-only it would say, each time, that it uses a temporary one.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)

    from demur.model.manifest import read_model
    from demur.reports.page import render_report
    from demur.reports.subject import Subject
    from demur.rules.policy import Policy
    from demur.rules.results import Result
    from demur.rules.rule import Rule

    subject = Subject(
        read_model(files.__getitem__, "The active model"),
        Policy.model_validate(policy),
        Rule.from_dict(rule),
        Result.model_validate(result),
        f"Revision {number} of the line",
    )
    with suppress(BrokenPipeError), os.fdopen(output, "wb") as pipe:
        pipe.write(render_report(subject).encode())


if __name__ == "__main__":
    main()
