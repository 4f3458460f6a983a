"""The budget's report, as plain JSON."""

from typing import Any

import sqlalchemy as sa

from demur.service.budget.report import read_report


def read_standing(connection: sa.Connection) -> dict[str, Any]:
    return read_report(connection).model_dump()
