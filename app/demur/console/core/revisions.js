// The line's revisions, of which those that learning makes change only the model.

import { get } from "./api.js";

export const isLearned = ({ cause }) => cause === "learn";

/** The active revision. Its `made` is the last one that somebody made, which has the same policy. */
export async function loadActive() {
  const active = await get("constraints");
  if (!isLearned(active)) return { ...active, made: active };
  const params = { order: "desc", condensed: true, after: active.revision, limit: 2 };
  const { revisions } = await get("constraints/history", params);
  return { ...active, made: revisions.find((each) => !isLearned(each)) };
}

/** Whether `If-Match` or `if_revision` with this number would still pass. */
export const isCurrent = (number, active) => number >= active.made.revision;
