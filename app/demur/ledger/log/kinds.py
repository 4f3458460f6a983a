"""The values of the column `decision`, by which the log is searched.

Most are the kind of the answer. A label that the line holds has a value of its own, so that the
review queue is still a few runs of one index. So has a held retest, which is no new part, and
counts in no rate.
"""

import sqlalchemy as sa

ANSWERS = ("label", "subset", "reject")
HELD_LABEL = "label held"
RETESTS = tuple(f"{answer} retest" for answer in ANSWERS)
KINDS = (*ANSWERS, HELD_LABEL, *RETESTS)


def answer_of(kind: str) -> str:
    return kind.partition(" ")[0]


def retest_of(kind: str) -> str:
    return RETESTS[ANSWERS.index(answer_of(kind))]


def is_held(kind: str, audit: bool) -> bool:
    return audit or kind != "label"


def is_retest(kind: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return kind.in_(RETESTS)
