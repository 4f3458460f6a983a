// Refits the model to its audits: a dry run first, and then that very model for good.

import { get, write } from "../core/api.js";
import { useAction } from "../core/loading.js";
import { Card, Check, Form, Notice, TextField, Warnings } from "../core/components.js";
import { html, useState } from "../core/ui.js";
import { count, number, rate } from "../core/words.js";
import { Comparison } from "../limits/comparison.js";
import { Refusal } from "../limits/refusal.js";

export function Recalibration({ model, onChange }) {
  const [since, setSince] = useState("");
  const [retrain, setRetrain] = useState(false);
  const [note, setNote] = useState("");
  const action = useAction();
  const retrains = retrain && model.can_learn;

  const dryRun = (policy) =>
    action.run(async () => {
      const body = { since: since ? new Date(since) : null, policy, retrain: retrains, dry_run: true };
      const tried = await write("POST", "recalibrate", { body });
      const active = await get(tried.comparison ? `constraints/${tried.comparison.revision}` : "constraints");
      return { active, tried };
    });
  const apply = ({ active, tried }) =>
    action.run(async () => {
      const body = { apply: tried.dry_run_id, note: note.trim() || null };
      const made = await write("POST", "recalibrate", { body, ifRevision: active.revision });
      onChange();
      return { made };
    });
  const changing = (set) => (value) => {
    set(value);
    action.clear();
  };

  const { active, tried, made } = action.result ?? {};
  return html`<${Card} title="Recalibrate">
    <p class="quiet">After a drift, this fits the model to half of the answered audits, and certifies the limits on the rest.</p>
    ${!model.scores && html`
      <${Check} checked=${retrains} onCheck=${changing(setRetrain)} disabled=${action.busy || !model.can_learn}>
        Train everything again, on the held parts too${!model.can_learn && " (needs a model fitted with --keep-rows)"}
      <//>`}
    <${Form} class="row" onSubmit=${() => dryRun(null)}>
      <${TextField} label="Audits since (empty for all)" type="datetime-local" value=${since} onText=${changing(setSince)}
        disabled=${action.busy} />
      <button disabled=${action.busy}>Dry run</button>
    <//>
    ${action.busy && html`<p class="waiting" role="status">Working. The line goes on meanwhile…</p>`}
    <${Refusal} error=${action.error} onNearest=${dryRun} />
    ${tried && html`
      <${Findings} ...${tried} />
      ${tried.comparison && html`<${SameAudits} active=${active} tried=${tried} />`}
      <${Warnings} warnings=${[...tried.recalibration.warnings, ...tried.result.warnings]} />
      <${Form} class="row" onSubmit=${() => apply(action.result)}>
        <${TextField} label="Note" value=${note} onText=${setNote} maxlength="2000" />
        <button class="main">Apply this model</button>
      <//>`}
    ${made && html`<${Notice} tone="good"><p>Model ${made.model} is active, as revision ${made.revision}.</p><//>`}
  <//>`;
}

function Findings({ model, policy, result, recalibration: { rows, before, after } }) {
  const where = rows.certify ? `the ${count(rows.certify)} audits that certify it` : "the newest parts that it was not trained on";
  return html`<${Notice} title="A dry run: nothing has changed">
    <p>
      The new model is ${model}.${" "}
      ${"log_loss" in after && `On ${where}, the log loss goes from ${number(before.log_loss)} to ${number(after.log_loss)}. Lower is better.`}
    </p>
    ${result.constraints.map(({ name, observed, bound }, index) => {
      const show = (value) => rate(policy.constraints[index], value);
      return bound !== null && html`<p>There, ${name} is ${show(observed)}, with an upper bound of ${show(bound)}.</p>`;
    })}
  <//>`;
}

/** Both rules as they answer the same audits, and not as they were once certified. */
function SameAudits({ active, tried }) {
  const { audits, first_decision: first, last_decision: last, seen_by_active: seen } = tried.comparison;
  const on = (side, { constraints }) => ({
    ...side,
    constraints: constraints.map((each, index) => ({ ...each, ...side.constraints[index] })),
  });
  return html`
    <p class="quiet">
      Both rules on the same ${count(audits)} audits, from decision ${count(first)} to ${count(last)}. The new model was not
      trained on them.${seen > 0 && ` The active one may have learned ${count(seen)} of them, which flatters it.`}
    </p>
    <${Comparison} active=${{ ...active, result: on(tried.comparison.active, active.result) }}
      draft=${{ ...tried, result: on(tried.comparison.new, tried.result) }} />`;
}
