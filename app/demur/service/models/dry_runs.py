"""A recalibration's dry run is a job that keeps its model and rule, for any replica to apply."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from demur.errors import InvalidInput, StaleDryRun
from demur.ledger.callers.receipts import IdempotencyKey
from demur.ledger.control.jobs import Job, delete_jobs, find_jobs, read_job_bundle, update_job
from demur.ledger.control.learning import corrected_since
from demur.ledger.control.revisions import Revision, read_active, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.times import now
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import series
from demur.rules.results.results import Refusal, Result, Solution
from demur.rules.rule.rule import Rule
from demur.service.active import why_outdated
from demur.service.models.building import Built
from demur.service.models.comparison import RuleComparison
from demur.service.models.pipeline import policy_over
from demur.service.models.recalibration import RecalibrationRequest
from demur.service.revisions.revising import SolveResult, is_current
from demur.service.runtime.jobs import KEPT_FOR, end_job, is_recent

MOST_KEPT = 8
FRESH_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class DryRun:
    """One that was refused has no rule, but its model can be tried with the nearest policy.

    asked  the job's request: see `describe_request`
    shown  its result: see `keep`
    """

    id: str
    asked: dict[str, Any]
    shown: dict[str, Any]
    built: Built

    @property
    def is_solved(self) -> bool:
        return "rule" in self.shown

    def solved(self, note: str | None, is_stated: bool | None) -> SolveResult:
        shown = self.shown
        policy = parse_policy(shown["policy"] | ({} if note is None else {"note": note}))
        rule, result = Rule.from_dict(shown["rule"]), Result.model_validate(shown["result"])
        return SolveResult(self.built.model, policy, Solution(policy, rule, result), is_stated)

    def require_sound(self, connection: sa.Connection) -> None:
        """Raise if it rests on an outcome that is now known to be wrong."""
        corrected = corrected_since(connection, self.built.last_outcome)
        if wrong := corrected.intersection(self.built.used):
            raise _stale(self.id, f"it used the outcome of decision {min(wrong)}, since corrected")

    def require_up_to_date(self, database: Database) -> None:
        """Raise if the line would hold every part under its rule, which demur 0.2 solved."""
        policy, stored = parse_policy(self.shown["policy"]), self.shown["rule"]
        rule = Rule.from_dict(stored)
        if why := why_outdated(database, self.built.model, policy, rule, stored["format"]):
            raise _stale(self.id, f"an earlier release solved it, and {series(why)}")

    def require_policy(self, connection: sa.Connection) -> None:
        """One that took the active policy must not undo a later change of it."""
        active = read_active(connection)
        if _read_terms(self.shown["terms"]) != _terms(policy_over(active, None)):
            why = f"the limits have changed, and revision {active.revision} is active"
            raise _stale(self.id, why)


def describe_request(
    asked: RecalibrationRequest, lineage: int, key: IdempotencyKey | None
) -> dict[str, Any]:
    """`lineage` is the revision that brought in the model that is to be replaced."""
    return {
        "fitting": asked.fitting,
        "keeps_policy": asked.policy is None,
        "lineage": lineage,
        "key": _digest(key),
    }


def keep(
    connection: sa.Connection,
    job: Job,
    built: Built,
    solved: SolveResult,
    comparison: RuleComparison | None,
) -> DryRun:
    """It displaces the oldest, if there are too many. The head must be locked."""
    shown: dict[str, Any] = {"terms": _terms(solved.policy), "last_outcome": built.last_outcome}
    shown |= {"used": built.used, "unseen": built.unseen}
    if isinstance(output := solved.output, Refusal):
        shown["nearest"] = output.nearest and _terms(output.nearest)
    else:
        shown |= {
            "policy": output.policy.model_dump(mode="json"),
            "rule": output.rule.to_dict(),
            "result": output.result.model_dump(mode="json"),
            "comparison": comparison and comparison.model_dump(mode="json"),
        }
    delete_jobs(connection, [each.id for each, _ in _open(connection)[MOST_KEPT - 1 :]])
    end_job(connection, job, "done", result=shown, bundle=built.bundle)
    return DryRun(job.id, job.request, shown, built)


def mark_applied(connection: sa.Connection, name: str, revision: Revision) -> None:
    """Only its name is still needed. The head must be locked."""
    update_job(connection, name, revision=revision.revision, result=None, bundle=None)


def if_applied(connection: sa.Connection, name: str) -> Revision | None:
    """The revision that this dry run became. Raises if that has been replaced."""
    number = next((each.revision for each in find_jobs(connection, id=name)), None)
    if number is None:
        return None
    if not is_current(connection, read_head(connection).revision, [number]):
        raise _stale(name, f"it became revision {number}, which has been replaced")
    return read_revision(connection, number)


def find_repeat(connection: sa.Connection, key: IdempotencyKey | None) -> DryRun | None:
    """The dry run whose answer this caller did not get."""
    for job, shown in _open(connection) if key else ():
        if job.request["key"] == _digest(key) and "rule" in shown:
            return _with_model(connection, job, shown)
    return None


def find_named(
    connection: sa.Connection, name: str, asked: RecalibrationRequest, lineage: int
) -> DryRun:
    """Raises unless it can be applied with these options."""
    named = (_with_model(connection, *each) for each in _open(connection) if each[0].id == name)
    found = next(named, None)
    if found is None or not found.is_solved:
        hours = KEPT_FOR // timedelta(hours=1)
        raise _stale(name, f"it is not among the latest {MOST_KEPT} of the last {hours} hours")
    given = asked.fitting | {"policy": asked.policy and _terms(asked.policy)}
    terms = _read_terms(found.shown["terms"])
    for field, value in (found.asked["fitting"] | {"policy": terms}).items():
        if given[field] and given[field] != value:
            raise InvalidInput(
                f"apply: the dry run {name} was made with another `{field}`. Leave that out to "
                "apply what was shown, or make a new dry run.",
                field="apply",
            )
    if found.asked["lineage"] != lineage:
        raise _stale(name, "the model that it was made from has been replaced")
    return found


def find_alike(
    connection: sa.Connection, asked: RecalibrationRequest, policy: Policy, lineage: int
) -> DryRun | None:
    """The latest with these options, if it passed with this policy or offered it as the nearest.

    Raises if that one is too old.
    """
    terms = _terms(policy)
    for job, shown in _open(connection):
        if (job.request["lineage"], job.request["fitting"]) != (lineage, asked.fitting):
            continue
        is_offered = _read_terms(shown.get("nearest")) == terms
        if not is_offered and _read_terms(shown["terms"]) != terms:
            continue
        if not is_offered and (asked.dry_run or "rule" not in shown):
            return None  # More outcomes may give another answer.
        if now() - job.at > FRESH_FOR:
            raise _stale(job.id, "it is more than an hour old, and `apply` did not name it")
        return _with_model(connection, job, shown)
    return None


def _open(connection: sa.Connection) -> list[tuple[Job, dict[str, Any]]]:
    """Those that have neither been applied nor expired, the newest first, with their results."""
    done = find_jobs(connection, state="done", revision=None)
    return [
        (job, job.result) for job in done if job.result and job.kind != "refit" and is_recent(job)
    ]


def _with_model(connection: sa.Connection, job: Job, shown: dict[str, Any]) -> DryRun | None:
    if (bundle := read_job_bundle(connection, job.id)) is None:
        return None  # It has just been applied, or displaced.
    built = Built(bundle, shown["used"], shown["unseen"], shown["last_outcome"])
    return DryRun(job.id, job.request, shown, built)


def _stale(name: str, why: str) -> StaleDryRun:
    return StaleDryRun(
        f"The dry run {name} cannot be applied: {why}. Make a new dry run.", dry_run_id=name
    )


def _terms(policy: Policy) -> dict[str, Any]:
    """As JSON, all of a policy that bears on its rule."""
    return policy.as_asked().model_dump(mode="json") | {"note": None}


def _read_terms(stored: dict[str, Any] | None) -> dict[str, Any] | None:
    """An earlier release stored fewer fields."""
    return stored and _terms(parse_policy(stored))


def _digest(key: IdempotencyKey | None) -> str | None:
    return (key.key + key.request).hex() if key else None
