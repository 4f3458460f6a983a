"""The review queue, for a team of inspectors."""

from demur.api.parameters import Author, CurrentLine
from demur.api.roles import READ, REVIEW
from demur.api.routing import new_router
from demur.service.reviews.claims import Claim, ClaimRequest
from demur.service.reviews.queue import ReviewQueue
from demur.service.reviews.reviews import AgreementStudy

router = new_router("outcomes")


@router.get("/reviews", READ)
def get_review_queue(line: CurrentLine) -> ReviewQueue:
    """How many parts wait for an inspector, and for how long."""
    return line.reviews.queue()


@router.post("/reviews/claim", REVIEW)
def claim_reviews(body: ClaimRequest, line: CurrentLine, author: Author) -> Claim:
    """Take held parts that nobody else has, for a while. It blocks nobody's outcome."""
    return line.reviews.claim(body, author)


@router.get("/reviews/agreement", READ)
def get_agreement(line: CurrentLine) -> AgreementStudy:
    """How well the inspectors agree, on the parts that two of them saw."""
    return line.reviews.agreement()
