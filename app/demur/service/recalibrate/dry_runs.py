"""Stores what a dry run showed, and finds the one that a request is to apply."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from demur.errors import InvalidInput, StaleDryRun
from demur.ledger.callers.receipts import IdempotencyKey
from demur.ledger.control import dry_runs
from demur.ledger.control.dry_runs import KEPT_FOR, MOST_KEPT, DryRun
from demur.ledger.control.learning import corrected_since
from demur.ledger.control.revisions import Revision
from demur.ledger.times import now
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal, Result, Solution
from demur.rules.rule.rule import Rule
from demur.service.recalibrate.candidates import Candidate
from demur.service.recalibrate.options import Options, terms_of
from demur.service.revisions.revising import policy_for_new_model

FRESH_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class Kept:
    """A dry run with its model. One that was refused has no rule, but its model can be used."""

    dry_run: DryRun
    candidate: Candidate

    @property
    def is_solved(self) -> bool:
        return "rule" in self.dry_run.shown

    def policy(self, note: str | None) -> Policy:
        return parse_policy(self.dry_run.shown["policy"] | ({} if note is None else {"note": note}))

    def solution(self, note: str | None) -> Solution:
        shown = self.dry_run.shown
        rule, result = Rule.from_dict(shown["rule"]), Result.model_validate(shown["result"])
        return Solution(self.policy(note), rule, result)

    def require_sound(self, connection: sa.Connection) -> None:
        """Raise if it rests on an outcome that is now known to be wrong."""
        corrected = corrected_since(connection, self.dry_run.last_outcome)
        if wrong := corrected.intersection(self.candidate.used):
            raise stale(
                self.dry_run.id, f"it used the outcome of decision {min(wrong)}, since corrected"
            )


def stale(name: str, why: str) -> StaleDryRun:
    return StaleDryRun(
        f"The dry run {name} cannot be applied: {why}. Make a new dry run.", dry_run_id=name
    )


def keep(
    connection: sa.Connection,
    lineage: int,
    options: Options,
    policy: Policy,
    key: IdempotencyKey | None,
    candidate: Candidate,
    output: Solution | Refusal,
    comparison: dict[str, Any] | None,
) -> DryRun:
    """The head must be locked."""
    shown: dict[str, Any]
    if isinstance(output, Solution):
        shown = {
            "policy": output.policy.model_dump(mode="json"),
            "rule": output.rule.to_dict(),
            "result": output.result.model_dump(mode="json"),
            "comparison": comparison,
        }
    else:
        shown = {"nearest": output.nearest and terms_of(output.nearest)}
    asked = {
        "fitting": options.fitting,
        "policy": terms_of(policy),
        "keeps_policy": options.policy is None,
    }
    dry_run = DryRun(
        secrets.token_hex(8),
        now(),
        _digest(key),
        lineage,
        asked,
        candidate.model.id,
        candidate.last_outcome,
        shown,
    )
    used = {"used": candidate.used, "unseen": candidate.unseen}
    dry_runs.add_dry_run(connection, dry_run, used, candidate.bundle)
    return dry_run


def find_repeat(connection: sa.Connection, key: IdempotencyKey | None) -> Kept | None:
    """The dry run whose answer this caller did not get."""
    for each in dry_runs.open_dry_runs(connection) if key else ():
        if each.key == _digest(key) and "rule" in each.shown:
            return _with_model(connection, each)
    return None


def find_named(connection: sa.Connection, name: str, options: Options, lineage: int) -> Kept:
    """Raises unless it can be applied with these options."""
    found = [each for each in dry_runs.open_dry_runs(connection) if each.id == name]
    kept = _with_model(connection, found[0]) if found else None
    if kept is None or not kept.is_solved:
        hours = KEPT_FOR // timedelta(hours=1)
        raise stale(name, f"it is not among the latest {MOST_KEPT} of the last {hours} hours")
    asked = kept.dry_run.asked
    given = options.fitting | {"policy": options.policy and terms_of(options.policy)}
    for field, value in (asked["fitting"] | {"policy": asked["policy"]}).items():
        if given[field] and given[field] != value:
            raise InvalidInput(
                f"apply: the dry run {name} was made with another `{field}`. Leave that out to "
                "apply what was shown, or make a new dry run.",
                field="apply",
            )
    if kept.dry_run.lineage != lineage:
        raise stale(name, "the model that it was made from has been replaced")
    return kept


def require_policy(dry_run: DryRun, active: Revision) -> None:
    """One that took the active policy must not undo a later change of it."""
    if dry_run.asked["policy"] != terms_of(policy_for_new_model(None, active, None)):
        raise stale(
            dry_run.id, f"the limits have changed, and revision {active.revision} is active"
        )


def find_alike(
    connection: sa.Connection, options: Options, policy: Policy, lineage: int
) -> Kept | None:
    """The latest with these options, if it passed with this policy or offered it as the nearest.

    Raises if that one is too old.
    """
    terms = terms_of(policy)
    for each in dry_runs.open_dry_runs(connection):
        if (each.lineage, each.asked["fitting"]) != (lineage, options.fitting):
            continue
        is_offered = each.shown.get("nearest") == terms
        if not is_offered and each.asked["policy"] != terms:
            continue
        if not is_offered and (options.dry_run or "rule" not in each.shown):
            return None  # More outcomes may give another answer.
        if now() - each.at > FRESH_FOR:
            raise stale(each.id, "it is more than an hour old, and `apply` did not name it")
        return _with_model(connection, each)
    return None


def _with_model(connection: sa.Connection, dry_run: DryRun) -> Kept | None:
    if (content := dry_runs.read_content(connection, dry_run.id)) is None:
        return None
    rows, bundle = content
    return Kept(dry_run, Candidate(bundle, rows["used"], rows["unseen"], dry_run.last_outcome))


def _digest(key: IdempotencyKey | None) -> bytes | None:
    return key.key + key.request if key else None
