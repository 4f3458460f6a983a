// Whether the line retrains its own model, and what stands in the way.

import { Check, Notice } from "../core/components.js";
import { html } from "../core/ui.js";
import { guaranteeOf, hasGuarantee, isUntested } from "../core/words.js";

export const allowsLearning = (policy) => isUntested(policy) && hasGuarantee(policy, "running");

export const NoRows = () => html`
  This model keeps no rows to train on again. Fit it with <code>demur fit --keep-rows</code>, and switch to it
  with <code>demur deploy</code>.`;

/** Estimated limits stay so, unless nothing else would be left to run. */
function asRunning(policy) {
  const isTarget = (each) => guaranteeOf(each, policy) === "estimated";
  const keepsTargets = !policy.constraints.every(isTarget);
  const constraints = policy.constraints.map((each) => ({
    ...each,
    guarantee: keepsTargets && isTarget(each) ? "estimated" : null,
  }));
  return { ...policy, guarantee: "running", constraints };
}

export function Learn({ policy, model, onChange }) {
  const { learn = false, constraints } = policy;
  return html`<div role="group" aria-label="Learning">
    <${Check} checked=${learn} onCheck=${(on) => onChange({ ...policy, learn: on })}>Learn from the inspectors<//>
    <p class="quiet">The line retrains its model on the parts that people inspect, so that fewer need to be held.</p>
    ${learn && !model.can_learn && html`<${Notice} tone="unsure"><p><${NoRows} /></p><//>`}
    ${
      learn &&
      model.can_learn &&
      !allowsLearning(policy) &&
      html`<${Notice} tone="unsure">
      <p>Only running limits hold from one model to the next, so a line that learns needs one, and no certificate.</p>
      ${constraints.length > 0 && html`<button onClick=${() => onChange(asRunning(policy))}>Make the limits running</button>`}
    <//>`
    }
  </div>`;
}
