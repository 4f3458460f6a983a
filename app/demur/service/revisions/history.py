"""Reads the stored revisions, refusals and models."""

from collections.abc import Sequence
from dataclasses import replace

from demur.ledger.control import revisions
from demur.ledger.engine.database import Database
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.wording import series
from demur.rules.running.controller import suspended_limits
from demur.service.active import Active, Snapshot, load_model
from demur.service.monitor.contradictions import Contradictions, word_contradiction
from demur.service.revisions.resources import RefusedPolicy, Revision

NO_POLICY = (
    "No limits are set yet, so every part is held. PUT /constraints sets them, and "
    '{"constraints": []} ships parts with no promise.'
)


class RevisionReader:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, database: Database, active: Active, contradictions: Contradictions) -> None:
        self._database, self._active, self._contradictions = database, active, contradictions

    def current(self) -> Revision:
        return self.revision(self._active.refresh().revision)

    def revision(self, number: int) -> Revision:
        """The active one's `contradicted` flags and its guarantees are as they stand now."""
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            stored = revisions.read_revision(connection, number)
        if number != snapshot.revision:
            return _as_it_stands(stored, snapshot)
        policy, constraints = parse_policy(stored.policy), stored.result["constraints"]
        breaches = self._contradictions.find(snapshot.model, policy, snapshot.rule)
        flagged = [each | {"contradicted": each["name"] in breaches} for each in constraints]
        notices = [
            word_contradiction(each["says"], breaches[each["name"]])
            for each in constraints
            if each["name"] in breaches and not each.get("contradicted")  # Or the result warns.
        ]
        stored = replace(stored, result=stored.result | {"constraints": flagged})
        return _as_it_stands(stored, snapshot, notices)

    def show(self, stored: revisions.Revision) -> Revision:
        """A new revision may take over a debt, and so be moved from its first decision."""
        return _as_it_stands(stored, self._active.refresh())

    def page(self, after: int, limit: int, **how: bool) -> list[Revision]:
        with self._database.read() as connection:
            page = revisions.list_revisions(connection, after, limit, **how)
        snapshot = self._active.refresh()
        return [_as_it_stands(each, snapshot) for each in page]

    def refusals(self, after: int, limit: int, **how: bool) -> list[RefusedPolicy]:
        with self._database.read() as connection:
            page = revisions.list_refusals(connection, after, limit, **how)
        return [RefusedPolicy.of(each) for each in page]

    def model(self, model_id: str) -> Model:
        return load_model(self._database, model_id, self._active.snapshot.model)


def _as_it_stands(
    stored: revisions.Revision, snapshot: Snapshot, notices: Sequence[str] = ()
) -> Revision:
    """If it is the active one, without the certificates that do not apply at this step."""
    if stored.revision != snapshot.revision:
        return Revision.of(stored)
    if not snapshot.is_stated:
        return Revision.of(stored, notices=[*notices, NO_POLICY])
    if snapshot.outdated:
        held = (
            "Every part is held, since an earlier release solved this revision and "
            f"{series(snapshot.outdated)}. PUT /constraints: a refusal says what can be met."
        )
        return Revision.of(stored, notices=[*notices, held])
    suspended = suspended_limits(snapshot.rule, snapshot.state.settings)
    if not suspended:
        return Revision.of(stored, notices=notices)
    unproven = {"guarantee": "estimated", "bound": None, "suspended": True}
    constraints = [
        each | unproven if each["name"] in suspended else each
        for each in stored.result["constraints"]
    ]
    notice = (
        f"A running limit has moved the rule, and holds more parts than the one that was "
        f"tested. Until it is back to normal, no test stands behind {series(suspended)}."
    )
    result = stored.result | {"constraints": constraints}
    return Revision.of(stored, result=result, notices=[*notices, notice])
