"""The one family of errors that the API turns into problem documents and the CLI into messages."""

from typing import Any, ClassVar


class DemurError(Exception):
    """A failure with a stable `code`, and a `detail` that names the cause and the remedy.

    `facts` are further members of the problem document.
    """

    code: ClassVar[str] = "error"

    def __init__(self, detail: str, **facts: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.facts = facts


class InvalidInput(DemurError):
    """A request, file or option that is wrong. Give `field=` where one field is at fault."""

    code = "invalid_request"


class TooLarge(DemurError):
    """Input past a stated limit."""

    code = "too_large"


class SolveTimeout(DemurError):
    """A solve that reached its time limit."""

    code = "solve_timeout"
