// Puts the edits of a draft on top of a colleague's newer policy.

import { bySubject } from "./kinds.js";

const isSame = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

/** Each field is theirs, unless it was edited. */
function mergeFields(base, mine, theirs) {
  const edited = Object.keys({ ...base, ...mine }).filter(
    (field) => !isSame(base[field], mine[field]),
  );
  return { ...theirs, ...Object.fromEntries(edited.map((field) => [field, mine[field]])) };
}

function mergeLimit(base, mine, theirs) {
  if (!mine) return !base && theirs;
  if (theirs) return mergeFields(base ?? {}, mine, theirs);
  const isUntouched = base && !Object.keys(mergeFields(base, mine, {})).length;
  return !isUntouched && { ...mine, name: base ? undefined : mine.name }; // One of theirs may have its name by now.
}

/** `mine` and `theirs` both started from the policy `base`. */
export function mergePolicies(base, mine, theirs) {
  const limits = [base, mine, theirs].map(({ constraints }) => bySubject(constraints));
  const subjects = new Set([...limits[2].keys(), ...limits[1].keys()]);
  return {
    ...mergeFields(base, mine, theirs),
    costs: mergeFields(base.costs, mine.costs, theirs.costs),
    constraints: [...subjects]
      .map((subject) => mergeLimit(...limits.map((each) => each.get(subject))))
      .filter(Boolean),
  };
}
