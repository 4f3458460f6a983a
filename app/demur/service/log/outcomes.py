"""Records what inspections found: all of a request's outcomes, or none."""

from collections.abc import Sequence
from functools import cache
from itertools import compress
from operator import not_

import sqlalchemy as sa
from pydantic import Field

from demur.errors import AmbiguousRef, InvalidInput, NotFound, StaleOutcome
from demur.ledger.callers.receipts import IdempotencyKey, recall, remember
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.log import outcomes
from demur.ledger.log.outcomes import Finding, Outcome
from demur.ledger.log.reading import absent_decision, read_decisions
from demur.ledger.log.retests import find_queued, latest_named
from demur.ledger.log.reviews import end_claims
from demur.ledger.times import now
from demur.rules.policy.class_index import ClassIndex
from demur.service.log.new_classes import NewClassRegister, spell_class
from demur.service.log.outcome_requests import Inspection, read_outcomes
from demur.service.log.rechecks import Rechecks, SecondLook, describe_second_look, is_same_name
from demur.service.predict.requests import locate
from demur.service.runtime.lease import Lease
from demur.settings import Settings
from demur.shapes import Resource
from demur.tables.cells import quote

_IDS_SHOWN = 10


class PresentOutcome(Outcome):
    earlier: list[Outcome] = Field(description="Those that were corrected, oldest first.")
    second_look: SecondLook | None = Field(
        default=None, exclude_if=not_, description="Only for a part that was drawn for one."
    )


class Outcomes(Resource):
    outcomes: list[Outcome]
    notices: Sequence[str] = Field(
        default=[], exclude_if=not_, description="Rows of a table that were skipped."
    )


def record_outcomes(
    database: Database,
    settings: Settings,
    active: Sequence[str],
    content: bytes,
    author: str | None,
    idempotency_key: IdempotencyKey | None = None,
    *,
    is_table: bool = False,
) -> bytes:
    """From the body of POST /outcomes to its answer. `active` are the active model's classes."""
    with database.read() as connection:
        # Check for a repeat first: a ref that named one decision then may name two by now.
        if first := recall(connection, idempotency_key):
            return first
    inspections, row_numbers, notices = read_outcomes(content, settings, is_table=is_table)
    with database.read() as connection:
        findings = _resolve(connection, inspections, row_numbers, ClassIndex(active))
    with database.write() as connection:
        locked = lock_head(connection)
        if first := recall(connection, idempotency_key):
            return first
        if findings and (oldest := min(each.decision for each in findings)) <= locked.last_pruned:
            raise absent_decision(connection, oldest)
        rechecks = Rechecks(connection, findings, Lease(settings.claim_seconds))
        standing = outcomes.latest_outcomes(connection, {each.decision for each in findings})
        pairs = list(zip(inspections, findings, strict=True))
        are_second = [rechecks.is_second(sent, finding, author) for sent, finding in pairs]
        firsts = list(compress(findings, map(not_, are_second)))
        register = NewClassRegister(connection, firsts, active)
        for index, (sent, finding) in enumerate(pairs):
            try:
                if are_second[index]:
                    rechecks.record(finding, author)
                else:
                    _require_seen(sent, finding, standing.get(finding.decision))
                    register.admit(finding)
            except (InvalidInput, StaleOutcome) as error:
                raise locate(error, "outcomes", index, row_numbers) from None
        last = outcomes.last_outcome(connection)
        stored = outcomes.add_outcomes(connection, firsts, author)
        rechecks.draw(locked, list({each.id: each for each in stored if each.id > last}.values()))
        end_claims(connection, {each.decision for each in findings})
        register.update_alarms(locked)
        became = iter(stored)
        shown = [
            _as_recheck(standing[finding.decision], finding, author) if is_second else next(became)
            for finding, is_second in zip(findings, are_second, strict=True)
        ]
        answer = Outcomes(outcomes=shown, notices=notices).model_dump_json().encode()
        remember(connection, idempotency_key, answer)
    return answer


def _require_seen(sent: Inspection, finding: Finding, standing: Outcome | None) -> None:
    """A sender who repeats an outcome whose answer was lost is not in anybody's way."""
    if "if_outcome" not in sent.model_fields_set or sent.if_outcome == (standing and standing.id):
        return
    if standing is None:
        detail = f"Decision {finding.decision} has no outcome. Send `if_outcome` as null."
        raise StaleOutcome(detail, field="if_outcome", outcome=None)
    is_as_sent = (standing.truth, standing.replaces) == (finding.truth, sent.if_outcome)
    if is_as_sent and is_same_name(finding.inspector, standing.inspector):
        return
    who = standing.inspector or standing.author or "Somebody"
    raise StaleOutcome(
        f"{who} has recorded decision {finding.decision} as {quote(standing.truth)}, and nothing "
        f"was changed. To replace that, send `if_outcome` as {standing.id}.",
        field="if_outcome",
        outcome=standing.model_dump(mode="json"),
    )


def _as_recheck(standing: Outcome, finding: Finding, author: str | None) -> Outcome:
    return Outcome.of(finding, id=standing.id, at=now(), author=author, replaces=None, recheck=True)


def present_outcome(connection: sa.Connection, decision: int) -> PresentOutcome | None:
    """A decision's present outcome, with those that it corrected and any second look."""
    decision = find_queued(connection, [decision]).get(decision, decision)
    if not (history := outcomes.outcomes_of(connection, [decision])):
        return None
    look = describe_second_look(connection, decision)
    return PresentOutcome.of(history[-1], earlier=history[:-1], second_look=look)


def _resolve(
    connection: sa.Connection,
    inspections: Sequence[Inspection],
    row_numbers: Sequence[int],
    active: ClassIndex,
) -> list[Finding]:
    """Find each decision, and spell its class as the model that made it does."""

    @cache
    def named(ref: str) -> list[int]:
        """The part's latest decision, or several if they are not known to be of one part."""
        numbers = latest_named(connection, ref.strip(), _IDS_SHOWN)
        is_one_part = len(numbers) > 1 and read_decisions(connection, numbers[-1:]).retest_of.any()
        return numbers[-1:] if is_one_part else numbers

    candidates = [named(each.ref or "") if each.id is None else [each.id] for each in inspections]
    queued = find_queued(connection, {some[0] for some in candidates if len(some) == 1})
    candidates = [[queued.get(number, number) for number in some] for some in candidates]
    rows = read_decisions(connection, {number for some in candidates for number in some})
    origins = dict(zip(rows.id.tolist(), zip(rows.ref, rows.model, strict=True), strict=True))
    classes = {model: ClassIndex(names) for model, names in rows.classes_of.items()}

    def find(inspection: Inspection, numbers: list[int]) -> Finding:
        number = _the_one(inspection, numbers)
        if number not in origins:
            raise NotFound(absent_decision(connection, number).detail, field="id")
        ref, model = origins[number]
        if inspection.ref is not None and inspection.ref.strip() != ref:
            raise InvalidInput(
                f"Decision {number} has the ref {quote(ref)}, not {quote(inspection.ref)}.",
                field="ref",
            )
        known = classes[model]
        truth = spell_class(inspection.truth, known, active, is_new=inspection.new_class)
        note = (inspection.note or "").strip() or None
        return Finding(number, ref, truth, inspection.by, note, truth not in known.names)

    findings = []
    for index, pair in enumerate(zip(inspections, candidates, strict=True)):
        try:
            findings.append(find(*pair))
        except (AmbiguousRef, InvalidInput, NotFound) as error:
            raise locate(error, "outcomes", index, row_numbers) from None
    return findings


def _the_one(inspection: Inspection, numbers: list[int]) -> int:
    ref = quote(inspection.ref)
    if not numbers:
        raise NotFound(f"No decision in the log has the ref {ref}.", field="ref")
    if len(numbers) > 1:
        raise AmbiguousRef(
            f"More than one decision has the ref {ref}, and they may be of different parts. Give "
            "the `id`: GET /decisions?ref= lists them all.",
            field="ref",
            ids=numbers,
        )
    return numbers[0]
