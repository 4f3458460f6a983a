// Refits the model to its audits: a dry run first, and then that very model for good.

import { get } from "../core/api.js";
import {
  Card,
  Check,
  Form,
  Notice,
  TextField,
  TimeField,
  timeOf,
  Warnings,
} from "../core/components.js";
import { useAction } from "../core/loading.js";
import { newKey, write } from "../core/saving.js";
import { html, useEffect, useRef, useState } from "../core/ui.js";
import { count, number, rate } from "../core/words.js";
import { Comparison } from "../limits/comparison.js";
import { findLimit, inFormWords } from "../limits/names.js";
import { Refusal } from "../limits/refusal.js";
import { Pending } from "../limits/scheduled.js";

const KEPT = "demur.recalibration";

/** The last request is kept with its key. Sent again on return, it joins the work or gets its result. */
function useRecalibration(onChange) {
  const action = useAction();
  const [asked, setAsked] = useState(() => JSON.parse(sessionStorage.getItem(KEPT)));
  async function send({ body, key, base, isBound }) {
    const answer = await write("POST", "recalibrate", {
      body,
      key,
      ifRevision: isBound && base.revision,
      slow: true,
    });
    if (!body.dry_run) onChange();
    const compared = answer.comparison?.revision;
    return { answer, active: compared ? await get(`constraints/${compared}`) : base };
  }
  function keep(request) {
    sessionStorage.setItem(KEPT, JSON.stringify(request));
    setAsked(request);
    return request;
  }
  const run = (request) =>
    action.run(async () =>
      send(await request()).finally(() => isShown.current && sessionStorage.removeItem(KEPT)),
    );
  const isShown = useRef(true);
  useEffect(() => {
    if (asked) run(() => asked);
    return () => (isShown.current = false);
  }, []);
  return {
    ...action,
    asked,
    start: (body) =>
      run(async () => keep({ body: body(), key: newKey(), base: await get("constraints") })),
    /** It goes on from the limits that the first dry run saw, and fails if those have changed. */
    goOn: (body) => run(() => keep({ body, key: newKey(), base: asked.base, isBound: true })),
  };
}

export function Recalibration({ model, onChange }) {
  const [since, setSince] = useState("");
  const [retrain, setRetrain] = useState(false);
  const [skipsOverdue, setSkipsOverdue] = useState(false);
  const [note, setNote] = useState("");
  const { asked, start, goOn, busy, error, result, clear } = useRecalibration(onChange);
  const dryRun = () =>
    start(() => ({
      since: since ? timeOf(since) : null,
      retrain: retrain && model.can_learn,
      skip_overdue: skipsOverdue,
      dry_run: true,
    }));
  const changing = (set) => (value) => {
    set(value);
    clear();
  };

  const { answer, active } = result ?? {};
  return html`<${Card} title="Recalibrate">
    <p class="quiet">After a drift, this fits the model to half of the answered audits, and certifies the limits on the rest.</p>
    ${
      !model.scores &&
      html`
      <${Check} checked=${retrain && model.can_learn} onCheck=${changing(setRetrain)} disabled=${busy || !model.can_learn}>
        Train everything again, on the held parts too${!model.can_learn && " (needs a model fitted with --keep-rows)"}
      <//>`
    }
    <div><${Check} checked=${skipsOverdue} onCheck=${changing(setSkipsOverdue)} disabled=${busy}>
      Leave out overdue audits, if they were lost by chance
    <//></div>
    <${Form} class="row" onSubmit=${dryRun}>
      <${TimeField} label="Audits since (empty for all)" value=${since} onText=${changing(setSince)} disabled=${busy} />
      <button disabled=${busy}>Dry run</button>
    <//>
    ${busy && html`<p class="waiting" role="status">Working. The line goes on meanwhile…</p>`}
    <${Refusal} error=${error} policy=${asked?.body.policy ?? asked?.base.policy} onNearest=${(policy) => goOn({ ...asked.body, policy })} />
    ${
      answer &&
      html`
      <${Findings} ...${answer} />
      ${answer.comparison && html`<${SameAudits} active=${active} tried=${answer} />`}
      <${Warnings} warnings=${[...answer.recalibration.warnings, ...answer.result.warnings].map((each) => inFormWords(each, answer))} />`
    }
    ${
      answer &&
      !answer.revision &&
      html`
      ${asked.body.policy && html`<${Pending} />`}
      <${Form} class="row" onSubmit=${() => goOn({ apply: answer.dry_run_id, note: note.trim() || null })}>
        <${TextField} label="Note" value=${note} onText=${setNote} maxlength="2000" />
        <button class="main">Apply this model</button>
      <//>`
    }
  <//>`;
}

function Findings({ model, revision, policy, result, recalibration: { rows, before, after } }) {
  const where = rows.certify
    ? `the ${count(rows.certify)} audits that certify it`
    : "the newest parts that it was not trained on";
  const title = revision
    ? `The new model is active, as revision ${revision}`
    : "A dry run: nothing has changed";
  return html`<${Notice} tone=${revision ? "good" : "plain"} title=${title}>
    <p>
      The new model is ${model}.${" "}
      ${"log_loss" in after && `On ${where}, the log loss goes from ${number(before.log_loss)} to ${number(after.log_loss)}. Lower is better.`}
    </p>
    ${result.constraints.map(({ name, observed, bound }) => {
      const stated = findLimit({ policy, result }, name);
      return (
        bound !== null &&
        html`<p>${stated.words}: ${rate(stated, observed)} there, with an upper bound of ${rate(stated, bound)}.</p>`
      );
    })}
  <//>`;
}

/** Both rules as they answer the same audits, and not as they were once certified. */
function SameAudits({ active, tried }) {
  const {
    audits,
    first_decision: first,
    last_decision: last,
    seen_by_active: seen,
  } = tried.comparison;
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
