// The open alarms.

import { write } from "../core/api.js";
import { Failure, useAction } from "../core/loading.js";
import { Notice } from "../core/components.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { moment } from "../core/words.js";

const TITLES = {
  new_class: "A new class was found",
  constraint: "A limit is broken",
  signal: "The line has drifted",
  schedule: "A scheduled change was refused",
  learning: "Learning has stopped",
  budget: "A running limit has spent its budget",
};

export function Alarms({ monitor: { alarms, holding }, budget, revision, onChange }) {
  const { mayOperate } = useSession();
  const action = useAction();
  const send = (...request) => action.run(() => write(...request).finally(onChange));
  const acknowledge = (id) => send("POST", `alarms/${id}/acknowledge`);
  function hold() {
    const body = { ...revision.policy, on_alarm: "hold", note: "Hold every part while a limit's alarm is open." };
    send("PUT", "constraints", { body, ifRevision: revision.revision });
  }
  return html`
    ${alarms.map(({ id, at, kind, name, detail }) => {
      const isLimit = kind === "constraint";
      return html`<${Notice} key=${id} tone="bad" title="${TITLES[kind]} · ${moment(at)}">
        ${kind === "budget"
          ? html`<${BudgetAdvice} account=${budget.limits.find((each) => each.name === name)} detail=${detail} />`
          : html`<p>${detail}</p>`}
        ${isLimit && html`<p>${holding ? "Every part is held for inspection." : "Parts still ship, with a warning."}</p>`}
        ${mayOperate && html`<div class="row">
          ${isLimit && !holding && html`<button class="main" disabled=${action.busy} onClick=${hold}>Hold every part</button>`}
          <button onClick=${() => acknowledge(id)}>${isLimit && holding ? "Acknowledge and release" : "Acknowledge"}</button>
        </div>`}
      <//>`;
    })}
    <${Failure} error=${action.error} title="This did not work" />`;
}

/** By the limit's state now, since its alarm stays open while it recovers. */
function BudgetAdvice({ account, detail }) {
  if (!account) return html`<p>${detail}</p>`;
  const { name, state, gave_way: gaveWay } = account;
  let advice = html`The worst is over for ${name}: the line is repaying its debt, and needs nothing from you.`;
  if (state === "screening") {
    advice = html`The line is screening for ${name}: every part that could break it goes to a person. Either faults were found,
      or audits are overdue. <a href="#/review">Review the held parts</a>, and the line comes back by itself.
      If it keeps screening, look for what changed, or <a href="#/model">recalibrate</a>.`;
  } else if (gaveWay) {
    advice = html`More parts go to people than ${name} allows, because faults come first. Find more
      inspectors for now, or <a href="#/limits">change the limits</a>.`;
  }
  return html`<p>${advice}</p>
    <p class="quiet">This alarm closes by itself. Acknowledging it changes nothing on the line.</p>`;
}
