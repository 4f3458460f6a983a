// Puts an earlier model back on the line, under the active limits.

import { Check, Notice } from "../core/components.js";
import { useAction, useSettled } from "../core/loading.js";
import { write } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { html, useState } from "../core/ui.js";
import { Refusal } from "../limits/refusal.js";

export function PutBack({ model, active, onChange }) {
  const { mayOperate } = useSession();
  const [replacing, setReplacing] = useState(null); // The revision that was active at the first press.
  const [pauses, setPauses] = useState(true);
  const action = useAction();
  const isAsked = useSettled(replacing?.revision);
  if (!mayOperate || model === active.model) return null;

  const differences = action.error?.differences;
  const putBack = () =>
    action.run(async () => {
      const learn = replacing.policy.learn && pauses ? false : null;
      const body = { learn, force: Boolean(differences), note: `Put the model ${model} back.` };
      await write("POST", `models/${model}/restore`, {
        body,
        ifRevision: replacing.revision,
      }).finally(onChange);
      setReplacing(null);
    });
  function ask(revision) {
    setReplacing(revision);
    action.clear();
  }
  if (!replacing) return html`<button onClick=${() => ask(active)}>Put this model back</button>`;
  const isStale = action.error?.code === "stale_revision";
  return html`<div class="put-back">
    <p>The model ${model} takes over, under the active limits.</p>
    ${replacing.policy.learn && html`<${Check} checked=${pauses} onCheck=${setPauses}>Pause learning, so that it stays<//>`}
    ${differences && html`<${Notice} tone="bad" title="It differs from the active model"><p>${differences.join(" ")}</p><//>`}
    ${!differences && html`<${Refusal} error=${action.error} policy=${replacing.policy} deed="put back" />`}
    <div class="row">
      ${
        !isStale &&
        html`<button class="main" disabled=${action.busy || !isAsked} onClick=${putBack}>
        ${differences ? "Put it back all the same" : "Put it back"}
      </button>`
      }
      <button disabled=${action.busy} onClick=${() => ask(null)}>Leave it</button>
    </div>
  </div>`;
}
