// The revisions, newest first, each with what it changed.

import { Badge, TextField } from "../core/components.js";
import { useAction, useSettled } from "../core/loading.js";
import { isLearned } from "../core/revisions.js";
import { write } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { html, useState } from "../core/ui.js";
import { by, moment, percent, promise, workloadOf } from "../core/words.js";
import { Refusal } from "../limits/refusal.js";
import { Pending } from "../limits/scheduled.js";
import { Differences } from "./differences.js";
import { Learned } from "./learned.js";
import { PutBack } from "./put_back.js";

const CAUSES = {
  start: "Started",
  put: "Changed",
  restore: "Restored",
  schedule: "Applied as scheduled",
  deploy: "Model deployed",
  recalibrate: "Recalibrated",
};

export function Revisions({ revisions, onChange }) {
  const active = revisions.at(-1);
  const entries = revisions.map((revision, index) => ({ revision, before: revisions[index - 1] }));
  return entries
    .filter(({ revision, before }) => before || revision.revision === 1)
    .toReversed()
    .map(
      (
        entry,
      ) => html`<${isLearned(entry.revision) ? Learned : Entry} key=${entry.before?.revision ?? 0}
      ...${entry} active=${active} onChange=${onChange} />`,
    );
}

function Entry({ revision, before, active, onChange }) {
  const { mayOperate } = useSession();
  const { revision: number, policy, result } = revision;
  const limits = html`<ul>
    ${result.constraints.map((each) => html`<li>${promise(each, policy)}</li>`)}
    ${!result.constraints.length && html`<li>${revision.stated === false ? "Nobody has stated limits." : "No limits."}</li>`}
    <li>${percent(workloadOf(revision))} of parts go to a person.</li>
  </ul>`;
  return html`<article class="entry" aria-label="Revision ${number}">
    <div class="row">
      <h3>Revision ${number}</h3>
      <span class="quiet grow">${CAUSES[revision.cause]}${by(revision.author)}, ${moment(revision.at)}</span>
      ${number === active.revision && html`<${Badge} tone="good">Active<//>`}
    </div>
    ${policy.note && html`<blockquote>${policy.note}</blockquote>`}
    ${
      before
        ? html`<${Differences} before=${before} after=${revision} /><details><summary>All its limits</summary>${limits}</details>`
        : limits
    }
    ${
      mayOperate &&
      number !== active.revision &&
      html`
      <${Restore} revision=${revision} active=${active.revision} onChange=${onChange}>
        ${revision.model !== before?.model && html`<${PutBack} model=${revision.model} active=${active} onChange=${onChange} />`}
      <//>`
    }
  </article>`;
}

function Restore({ revision, active, onChange, children }) {
  const [replacing, setReplacing] = useState(null); // The revision that was active at the first press.
  const [note, setNote] = useState("");
  const action = useAction();
  const isAsked = useSettled(replacing);
  const number = revision.revision;
  const restore = () =>
    action.run(async () => {
      setReplacing(null);
      const body = { note: `The limits of revision ${number}. ${note}`.trim() };
      await write("POST", `constraints/${number}/restore`, { body, ifRevision: replacing }).finally(
        onChange,
      );
    });
  return html`
    <div class="row">
      <button class=${replacing && "main"} disabled=${action.busy || (replacing && !isAsked)}
        onClick=${replacing ? restore : () => setReplacing(active)}>
        ${replacing ? `Replace revision ${replacing} with the limits of ${number}` : "Restore"}
      </button>
      ${replacing ? html`<button onClick=${() => setReplacing(null)}>Leave it</button>` : children}
    </div>
    ${replacing && html`<${TextField} label="Note" value=${note} onText=${setNote} maxlength="1900" /><${Pending} />`}
    <${Refusal} error=${action.error} policy=${revision.policy} deed="restored" />`;
}
