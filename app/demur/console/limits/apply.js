// Makes the draft the active policy, now or at a set time.

import { Problem } from "../core/api.js";
import {
  Card,
  Caveats,
  Form,
  Menu,
  Notice,
  requireValidNumbers,
  TextField,
  TimeField,
  timeOf,
} from "../core/components.js";
import { useAction } from "../core/loading.js";
import { isCurrent, loadActive } from "../core/revisions.js";
import { write } from "../core/saving.js";
import { html, useState } from "../core/ui.js";
import {
  by,
  capitalised,
  hasGuarantee,
  isContradicted,
  isCrossValidated,
  isUntested,
  zonedMoment,
} from "../core/words.js";
import { Differences } from "../history/differences.js";
import { inFormWords } from "./names.js";
import { Refusal } from "./refusal.js";
import { PendingWarning } from "./scheduled.js";

const WHEN = [
  [false, "Now"],
  [true, "At a set time"],
];
const IF_CHANGED = [
  ["keep", "Keep the newer limits"],
  ["drop", "Drop this change"],
  ["replace", "Replace them all the same"],
];

export function Apply({ draft, active, pending, onSettled }) {
  const [note, setNote] = useState("");
  const [isLater, setLater] = useState(false);
  const [at, setAt] = useState("");
  const [ifChanged, setIfChanged] = useState("keep");
  const [subject, setSubject] = useState(null); // The policy that the last answer is about.
  const action = useAction();
  const terms = JSON.stringify(isLater && [at, ifChanged]);

  async function applyNow(policy) {
    const revision = await write("PUT", "constraints", {
      body: policy,
      ifRevision: draft.base.revision,
    });
    draft.applied(draft.policy, revision);
    setSubject({ ...revision.policy, note: null });
    // No forecast knows of the debt that a running limit takes over or leaves.
    const hasAccounts = [draft.base.policy, policy].some((each) => hasGuarantee(each, "running"));
    const isBad = isContradicted(revision.result);
    const { warnings: all, caveats = [], dropped = [] } = revision.result;
    const warnings =
      isBad || hasAccounts
        ? all.filter((each) => !caveats.includes(each)).map((each) => inFormWords(each, revision))
        : dropped.map(({ says }) => `No longer a limit: ${says}`);
    return { words: `Revision ${revision.revision} is active.`, warnings, caveats, isBad, terms };
  }
  async function applyLater(policy) {
    const body = { at: timeOf(at), policy, keep_newer: ifChanged === "keep" };
    if (!isCurrent(draft.base.revision, await loadActive()))
      throw new Problem({ code: "stale_revision" });
    if (ifChanged === "drop") body.if_revision = draft.base.revision;
    const change = await write("POST", "schedule", { body });
    draft.applied(draft.policy, active);
    return { change: change.id, terms };
  }
  async function apply() {
    setSubject(draft.policy);
    requireValidNumbers();
    try {
      const done = await (isLater ? applyLater : applyNow)({
        ...draft.policy,
        note: note.trim() || null,
      });
      setNote((typed) => (typed === note ? "" : typed));
      return done;
    } finally {
      onSettled();
    }
  }

  const { result, error } = action;
  const isAbout = JSON.stringify(subject) === JSON.stringify(draft.policy);
  const scheduled = pending.find(({ id, outlook }) => id === result?.change && !outlook?.dropped);
  const rival =
    isLater &&
    pending.findLast((each) => each !== scheduled && Date.parse(each.at) === Date.parse(at));
  // Until something is edited, another press would only do the same again, or undo what was scheduled.
  const isDone = result?.terms === terms && !draft.isChanged;
  const verb = isCrossValidated(draft.policy) ? "Cross-validate" : "Certify";
  const deed = isLater ? "schedule" : "apply";
  return html`<${Card} title="Apply">
    ${
      active.stated === false &&
      !result?.words &&
      html`<${Notice} tone="unsure"><p>
      Every part is held until a policy is applied.
      ${!draft.policy.constraints.length && " This one has no limit, so it would let every label ship, however doubtful."}
    </p><//>`
    }
    ${draft.isChanged && html`<${Differences} before=${{ policy: draft.base.policy }} after=${{ policy: draft.policy }} />`}
    <${Form} onSubmit=${() => action.run(apply)}>
      <div class="row">
        <${TextField} label="Note" value=${note} onText=${setNote} maxlength="2000" placeholder="Why the limits change" />
        <${Menu} label="When" value=${isLater} options=${WHEN} onPick=${setLater} />
      </div>
      ${
        isLater &&
        html`<div class="row">
        <${TimeField} label="Time, on this device's clock" value=${at} onText=${setAt} required />
        <${Menu} label="If somebody changes the limits first" value=${ifChanged} options=${IF_CHANGED} onPick=${setIfChanged} />
      </div>`
      }
      ${
        rival &&
        html`<${Notice} tone="unsure"><p>
        Another change is scheduled for that minute${by(rival.author)}. Only the one that is scheduled last is applied.
      </p><//>`
      }
      ${!isLater && draft.isChanged && html`<${PendingWarning} pending=${pending} />`}
      <div class="row">
        <button class="main" disabled=${action.busy || isDone}>
          ${isUntested(draft.policy) ? capitalised(deed) : `${verb} and ${deed}`}
        </button>
      </div>
    <//>
    ${scheduled && html`<${Notice} tone="good"><p>It is scheduled for ${zonedMoment(scheduled.at)}.</p><//>`}
    ${
      result?.words &&
      isAbout &&
      html`<${Notice} tone=${result.isBad ? "bad" : result.warnings.length ? "unsure" : "good"}>
      ${[result.words, ...result.warnings].map((words) => html`<p>${words}</p>`)}
    <//><${Caveats} result=${result} />`
    }
    ${
      (isAbout || error?.code === "unknown") &&
      html`
      <${Refusal} error=${error} policy=${draft.policy} deed=${isLater ? "scheduled" : "applied"} onNearest=${draft.setPolicy} />`
    }
  <//>`;
}
