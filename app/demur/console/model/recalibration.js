// Refits the model to its audits: a dry run first, and then for good.

import { get, write } from "../core/api.js";
import { useAction } from "../core/loading.js";
import { Card, Form, Notice, TextField, Warnings } from "../core/components.js";
import { html, useState } from "../core/ui.js";
import { count, number } from "../core/words.js";
import { Comparison } from "../limits/comparison.js";
import { Refusal } from "../limits/refusal.js";

export function Recalibration({ onChange }) {
  const [since, setSince] = useState("");
  const [note, setNote] = useState("");
  const action = useAction();

  const dryRun = (policy) =>
    action.run(async () => {
      const active = await get("constraints");
      const wish = { since: since ? new Date(since) : null, policy };
      return { active, wish, tried: await write("POST", "recalibrate", { body: { ...wish, dry_run: true } }) };
    });
  const apply = ({ active, wish }) =>
    action.run(async () => {
      const body = { ...wish, note: note.trim() || null };
      const made = await write("POST", "recalibrate", { body, ifRevision: active.revision });
      onChange();
      return { made };
    });
  function changeSince(text) {
    setSince(text);
    action.clear();
  }

  const { active, tried, made } = action.result ?? {};
  return html`<${Card} title="Recalibrate">
    <p class="quiet">After a drift, this fits the model to half of the answered audits, and certifies the limits on the rest.</p>
    <${Form} class="row" onSubmit=${() => dryRun(null)}>
      <${TextField} label="Audits since (empty for all)" type="datetime-local" value=${since} onText=${changeSince}
        disabled=${action.busy} />
      <button disabled=${action.busy}>Dry run</button>
    <//>
    ${action.busy && html`<p class="waiting" role="status">Fitting to the audits. The line goes on meanwhile…</p>`}
    <${Refusal} error=${action.error} onNearest=${dryRun} />
    ${tried && html`
      <${Findings} ...${tried.recalibration} />
      <${Comparison} active=${active} draft=${tried} />
      <${Warnings} warnings=${[...tried.recalibration.warnings, ...tried.result.warnings]} />
      <${Form} class="row" onSubmit=${() => apply(action.result)}>
        <${TextField} label="Note" value=${note} onText=${setNote} maxlength="2000" />
        <button class="main">Recalibrate and apply</button>
      <//>`}
    ${made && html`<${Notice} tone="good"><p>Model ${made.model} is active, as revision ${made.revision}.</p><//>`}
  <//>`;
}

function Findings({ rows, before, after }) {
  return html`<${Notice} title="A dry run: nothing has changed"><p>
    On the ${count(rows.certify)} audits that certify it, the log loss goes from ${number(before.log_loss)}
    ${" "}to ${number(after.log_loss)}. Lower is better.
  </p><//>`;
}
