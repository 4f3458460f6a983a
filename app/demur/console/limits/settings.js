// The fields of a policy that are no limits. Those without a control stay as they are.

import { Check, NumberField } from "../core/components.js";
import { html } from "../core/ui.js";

export function Settings({ policy, classes, onChange }) {
  const set = (fields) => onChange({ ...policy, ...fields });
  const cost = (fields) => set({ costs: { ...policy.costs, ...fields } });
  const { reject, extra_class: extraClass, error } = policy.costs;
  return html`<details>
    <summary>Confidence, audits and costs</summary>
    <div class="row">
      <${NumberField} label="Confidence" value=${policy.confidence} scale=${100} unit="%" min="50" max="99.9999"
        onNumber=${(confidence) => set({ confidence })} />
      <${NumberField} label="Drawn for audit" value=${policy.audit} scale=${100} unit="%" min="0" max="100"
        onNumber=${(audit) => set({ audit })} />
      <${NumberField} label="Inspected twice" value=${policy.recheck ?? 0} scale=${100} unit="%" min="0" max="100"
        onNumber=${(recheck) => set({ recheck })} />
      <${NumberField} label="Most classes in a subset" value=${policy.max_subset} min="1" whole
        max=${Math.max(classes.length, policy.max_subset)} onNumber=${(most) => set({ max_subset: most })} />
    </div>
    <${Check} checked=${policy.on_alarm === "hold"} onCheck=${(on) => set({ on_alarm: on ? "hold" : "warn" })}>
      Hold every part while a limit's alarm is open
    <//>
    <${Check} checked=${policy.retest === "allow"} onCheck=${(on) => set({ retest: on ? "allow" : "hold" })}>
      Refs repeat on this line: decide a ref afresh, even if it did not ship before
    <//>
    ${
      !policy.costs.matrix &&
      html`
      <p class="quiet">Within the limits, demur keeps the cost least. A wrong answer costs ${error}.</p>
      <div class="row">
        <${NumberField} label="Cost of each extra class" value=${extraClass} min="0"
          onNumber=${(value) => cost({ extra_class: value })} />
        ${
          reject !== null &&
          html`
          <${NumberField} label="Cost of a reject" value=${reject} min="0" onNumber=${(value) => cost({ reject: value })} />`
        }
        <${Check} checked=${reject !== null} onCheck=${(on) => cost({ reject: on ? error : null })}>Allow rejects<//>
      </div>`
    }
  </details>`;
}
