// A policy that is being edited, and the revision that it started from.

import { useEffect, useState } from "../core/ui.js";

let kept = null; // So that a look at another page loses no work.

const policyOf = (revision) => ({ ...revision.policy, note: null });
const startingFrom = (revision) => ({ base: revision, policy: policyOf(revision) });

export function useDraft(active) {
  const [draft, setDraft] = useState(kept ?? startingFrom(active));
  const isChanged = JSON.stringify(draft.policy) !== JSON.stringify(policyOf(draft.base));
  const startFrom = (revision) => setDraft(startingFrom(revision));
  useEffect(() => void (kept = isChanged ? draft : null), [draft]);
  useEffect(() => {
    if (!isChanged && active.revision > draft.base.revision) startFrom(active);
  }, [active.revision]);
  return {
    ...draft,
    isChanged,
    startFrom,
    setPolicy: (policy) => setDraft(({ base }) => ({ base, policy: { ...policy, note: null } })),
    rebase: (base) => setDraft(({ policy }) => ({ base, policy })),
  };
}
