// Makes the draft the active policy, now or at a set time.

import { Problem, write } from "../core/api.js";
import { useAction } from "../core/loading.js";
import { Card, Check, Form, Menu, Notice, TextField } from "../core/components.js";
import { isCurrent, loadActive } from "../core/revisions.js";
import { html, useState } from "../core/ui.js";
import { capitalised, hasGuarantee, isContradicted, isCrossValidated, isUntested, moment } from "../core/words.js";
import { Refusal, inPlainWords } from "./refusal.js";

const WHEN = [[false, "Now"], [true, "At a set time"]];

export function Apply({ draft, isQueued, onSettled }) {
  const [note, setNote] = useState("");
  const [isLater, setLater] = useState(false);
  const [at, setAt] = useState("");
  const [yields, setYields] = useState(null);
  const [subject, setSubject] = useState(null); // The policy that the last answer was about.
  // One that yields would be dropped as soon as an earlier scheduled change had been applied.
  const willYield = yields ?? !isQueued;
  const action = useAction();

  async function applyNow(policy) {
    const revision = await write("PUT", "constraints", { body: policy, ifRevision: draft.base.revision });
    draft.startFrom(revision);
    setSubject({ ...revision.policy, note: null });
    // No forecast knows of the debt that a running limit takes over or leaves.
    const hasAccounts = [draft.base.policy, policy].some((each) => hasGuarantee(each, "running"));
    const isBad = isContradicted(revision.result);
    const warnings = isBad || hasAccounts ? revision.result.warnings.map(inPlainWords) : [];
    return { words: `Revision ${revision.revision} is active.`, warnings, isBad };
  }
  async function applyLater(policy) {
    if (!isCurrent(draft.base.revision, await loadActive())) throw new Problem({ code: "stale_revision" });
    const body = { at: new Date(at), policy, if_revision: willYield ? draft.base.revision : null };
    return { words: `It is scheduled for ${moment((await write("POST", "schedule", { body })).at)}.`, warnings: [] };
  }
  async function apply() {
    setSubject(draft.policy);
    try {
      const done = await (isLater ? applyLater : applyNow)({ ...draft.policy, note: note.trim() || null });
      setNote("");
      return done;
    } finally {
      onSettled();
    }
  }

  const { result, error } = JSON.stringify(subject) === JSON.stringify(draft.policy) ? action : {};
  const verb = isCrossValidated(draft.policy) ? "Cross-validate" : "Certify";
  const deed = isLater ? "schedule" : "apply";
  const isStale = error?.code === "stale_revision";
  return html`<${Card} title="Apply">
    <${Form} onSubmit=${() => action.run(apply)}>
      <div class="row">
        <${TextField} label="Note" value=${note} onText=${setNote} maxlength="2000" placeholder="Why the limits change" />
        <${Menu} label="When" value=${isLater} options=${WHEN} onPick=${setLater} />
      </div>
      ${isLater && html`<div class="row">
        <${TextField} label="Time, on this device's clock" type="datetime-local" value=${at} onText=${setAt} required />
        <${Check} checked=${willYield} onCheck=${setYields}>Drop it if the limits change first<//>
      </div>`}
      <div class="row">
        <button class="main" disabled=${action.busy}>${isUntested(draft.policy) ? capitalised(deed) : `${verb} and ${deed}`}</button>
      </div>
    <//>
    ${result && html`<${Notice} tone=${result.isBad ? "bad" : result.warnings.length ? "unsure" : "good"}>
      ${[result.words, ...result.warnings].map((words) => html`<p>${words}</p>`)}
    <//>`}
    ${isStale
      ? html`<${Notice} tone="bad"><p>Nothing was applied, because the limits had changed meanwhile.</p><//>`
      : html`<${Refusal} error=${error} onNearest=${draft.setPolicy} />`}
  <//>`;
}
