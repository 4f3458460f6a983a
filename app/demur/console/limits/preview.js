// What the draft would do. Only a press of the button reads the certify rows.

import { ask } from "../core/api.js";
import { Badge, Card, Warnings } from "../core/components.js";
import { useAction, useLoad } from "../core/loading.js";
import { html, useEffect } from "../core/ui.js";
import {
  hasGuarantee,
  isContradicted,
  isCrossValidated,
  isUntested,
  percent,
} from "../core/words.js";
import { Comparison } from "./comparison.js";
import { Allowances } from "./guarantees.js";
import { withOtherMeanings } from "./kinds.js";
import { inFormWords } from "./names.js";
import { Refusal } from "./refusal.js";

/** A forecast from the tune rows. Its `others` are the rates of the other meanings of "escapes". */
export function useForecast(policy, model) {
  const own = policy.constraints.length;
  const asked = withOtherMeanings(policy, model.classes);
  const others = asked.constraints.slice(own);
  const isOwn = (each, index) => (each.constraint ?? index) < own;
  const trim = (whole) => whole && { ...whole, constraints: whole.constraints.filter(isOwn) };
  async function load() {
    try {
      const { result } = await ask("constraints/preview", asked, { certify: false });
      const rates = result.constraints.filter((each, index) => !isOwn(each, index));
      const measured = others.map((each, index) => ({ ...each, observed: rates[index].observed }));
      return { policy, asked, result: trim(result), others: measured };
    } catch (problem) {
      throw Object.assign(problem, { nearest: trim(problem.nearest) });
    }
  }
  return useLoad(load, JSON.stringify([policy, model.id]));
}

export function Preview({ active, policy, forecast, speed, onChange }) {
  const key = JSON.stringify([policy, active.model]);
  const certificate = useAction();
  useEffect(certificate.clear, [key]);
  const certify = () =>
    certificate.run(() =>
      ask("constraints/preview", policy).then(
        (data) => ({ key, data }),
        (error) => ({ key, error }),
      ),
    );
  const checked = certificate.result?.key === key ? certificate.result : null;
  const test = isCrossValidated(policy) ? "cross-validation" : "certificate";
  const isRunning = hasGuarantee(policy, "running");
  const { data, error } = checked ?? forecast;
  return html`<${Card} title="What it would cost" aside=${data && html`<${Standing} result=${data.result} />`}>
    <div aria-busy=${!checked && !forecast.fresh}>
      ${!data && !error && html`<p class="waiting" role="status">Solving…</p>`}
      <${Refusal} error=${error} policy=${policy} deed="forecast" onNearest=${onChange} />
      ${
        data &&
        html`
        <${Comparison} active=${active} draft=${data} speed=${speed} />
        <${Range} range=${data.result.range} />`
      }
      ${isRunning && html`<${Allowances} policy=${policy} result=${data?.result} onChange=${onChange} />`}
      ${data && html`<${Warnings} warnings=${data.result.warnings.map((each) => inFormWords(each, data))} />`}
    </div>
    ${isRunning && data && html`<p class="quiet">These figures are for parts like the table's. After a drift, the line holds more.</p>`}
    ${
      !checked &&
      data &&
      !(isRunning && isUntested(policy)) &&
      html`<div class="row">
      <button onClick=${certify} disabled=${certificate.busy}>Run the ${test}</button>
      <span class="quiet grow">
        ${
          test === "certificate"
            ? "The draft is estimated on other rows than the revision, so even the same limits differ a little."
            : "The draft is an estimate, so even the same limits differ a little."
        }
        ${" "}Each run of the ${test} spends some confidence: settle on your limits first.
      </span>
    </div>`
    }
  <//>`;
}

function Range({ range }) {
  const between = ({ low, high }) => `${percent(low)} to ${percent(high)}`;
  return (
    range &&
    html`<p class="quiet">
    Once these limits are applied, expect ${between(range.workload)} of parts to go to a person,
    and ${between(range.error)} to get a wrong answer.
  </p>`
  );
}

function Standing({ result }) {
  if (isContradicted(result)) return html`<${Badge} tone="bad">Contradicted by the line<//>`;
  if (result.measured_on === "certify")
    return html`<${Badge} tone="good">Checked on the certify rows<//>`;
  if (result.measured_on === "folds") return html`<${Badge} tone="good">Checked out of fold<//>`;
  if (result.doubtful) return html`<${Badge} tone="bad">Unlikely to pass<//>`;
  return html`<${Badge} tone="unsure">Estimate from the tune rows<//>`;
}
