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
};

export function Alarms({ monitor: { alarms, holding }, revision, onChange }) {
  const { mayOperate } = useSession();
  const action = useAction();
  const send = (...request) => action.run(() => write(...request).finally(onChange));
  const acknowledge = (id) => send("POST", `alarms/${id}/acknowledge`);
  function hold() {
    const body = { ...revision.policy, on_alarm: "hold", note: "Hold every part while a limit's alarm is open." };
    send("PUT", "constraints", { body, ifRevision: revision.revision });
  }
  return html`
    ${alarms.map(({ id, at, kind, detail }) => {
      const isLimit = kind === "constraint";
      return html`<${Notice} key=${id} tone="bad" title="${TITLES[kind]} · ${moment(at)}">
        <p>${detail}</p>
        ${isLimit && html`<p>${holding ? "Every part is held for inspection." : "Parts still ship, with a warning."}</p>`}
        ${mayOperate && html`<div class="row">
          ${isLimit && !holding && html`<button class="main" disabled=${action.busy} onClick=${hold}>Hold every part</button>`}
          <button onClick=${() => acknowledge(id)}>${isLimit && holding ? "Acknowledge and release" : "Acknowledge"}</button>
        </div>`}
      <//>`;
    })}
    <${Failure} error=${action.error} title="This did not work" />`;
}
