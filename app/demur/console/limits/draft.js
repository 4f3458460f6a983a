// A policy that is being edited, and the revision that it started from.

import { useEffect, useState } from "../core/ui.js";
import { mergePolicies } from "./merge.js";

const KEPT = "demur.draft"; // So that a reload, or a look at another page, loses no work.

const policyOf = (revision) => ({ ...revision.policy, note: null });
const startingFrom = (revision) => ({ base: revision, policy: policyOf(revision) });

/** One that is ahead of the line was made for another database at this address. */
function keptFor(active) {
  const draft = JSON.parse(sessionStorage.getItem(KEPT));
  const isAhead = draft?.base.revision >= active.revision && draft.base.at !== active.at;
  return isAhead ? null : draft;
}

export function useDraft(active) {
  const [draft, setDraft] = useState(() => keptFor(active) ?? startingFrom(active));
  const isChanged = JSON.stringify(draft.policy) !== JSON.stringify(policyOf(draft.base));
  const onTopOf = (revision) => ({
    base: revision,
    policy: mergePolicies(policyOf(draft.base), draft.policy, policyOf(revision)),
  });
  const startFrom = (revision) => setDraft(startingFrom(revision));
  useEffect(() => sessionStorage.setItem(KEPT, JSON.stringify(isChanged ? draft : null)), [draft]);
  useEffect(() => {
    if (!isChanged && active.revision > draft.base.revision) startFrom(active);
  }, [active.revision]);
  return {
    ...draft,
    isChanged,
    startFrom,
    setPolicy: (policy) => setDraft(({ base }) => ({ base, policy: { ...policy, note: null } })),
    /** After `sent` has become this revision. What was edited meanwhile stays in the draft. */
    applied: (sent, revision) =>
      setDraft(({ policy }) =>
        policy === sent ? startingFrom(revision) : { base: revision, policy },
      ),
    onTopOf,
    rebase: (revision) => setDraft(onTopOf(revision)),
  };
}
