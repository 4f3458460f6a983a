"""The review queue, for a team of inspectors."""

from fastapi import Response

from demur.api.answers import answer
from demur.api.parameters import Author, CurrentLine
from demur.api.roles import READ, REVIEW
from demur.api.routing import new_router
from demur.api.schemas.reviews import AgreementStudy, Claim, ReviewQueue
from demur.service.reviews.claims import ClaimRequest

router = new_router("outcomes")


@router.get("/reviews", READ, response_model=ReviewQueue)
def get_review_queue(line: CurrentLine) -> Response:
    """How many parts wait for an inspector, and for how long."""
    return answer(line.reviews.queue())


@router.post("/reviews/claim", REVIEW, response_model=Claim)
def claim_reviews(body: ClaimRequest, line: CurrentLine, author: Author) -> Response:
    """Take held parts that nobody else has, for a while. It blocks nobody's outcome."""
    return answer(line.reviews.claim(body, author))


@router.get("/reviews/agreement", READ, response_model=AgreementStudy)
def get_agreement(line: CurrentLine) -> Response:
    """How well the inspectors agree, on the parts that two of them saw."""
    return answer(line.reviews.agreement())
