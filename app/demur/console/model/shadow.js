// The shadow model beside the active one, on the same parts, and its promotion.

import { get } from "../core/api.js";
import { Badge, Card, Check, Form, Notice, TextField, Warnings } from "../core/components.js";
import { Loaded, useAction, useLoad, useSettled } from "../core/loading.js";
import { write } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { html, useState } from "../core/ui.js";
import { count, isShare, moment, number, partName, percent } from "../core/words.js";
import { statedOf } from "../limits/names.js";
import { Reason, Refusal } from "../limits/refusal.js";

const EVER = "1970-01-01T00:00:00Z";
const LISTED = 10;

async function loadShadow(withEarlier) {
  const [last] = (await get("shadow/history", { limit: 1 })).shadows;
  if (last?.status !== "watching") return { last };
  const report = await get("shadow", { limit: LISTED, ...(withEarlier && { since: EVER }) });
  return { report, policy: (await get(`constraints/${report.revision}`)).policy };
}

export function Shadow({ onChange }) {
  const { mayOperate } = useSession();
  const [withEarlier, setWithEarlier] = useState(false);
  const state = useLoad(() => loadShadow(withEarlier), withEarlier, 10);
  const action = useAction();
  async function act(work) {
    await action.run(work);
    state.reload();
    onChange();
  }
  const scope =
    state.data?.report &&
    html`
    <${Check} checked=${withEarlier} onCheck=${setWithEarlier}>Include parts from before it was placed<//>`;
  return html`<${Card} title="Shadow" aside=${scope}>
    <${Loaded} state=${state} waiting="Looking for a shadow, and scoring the latest parts with it…">${({
      last,
      report,
      policy,
    }) =>
      report
        ? html`<div aria-busy=${!state.fresh}>
            <${Findings} report=${report} policy=${policy} />
            ${mayOperate && html`<${Actions} key=${report.model} report=${report} busy=${action.busy} act=${act} />`}
          </div>`
        : html`<${NoShadow} last=${last} />`}
    <//>
    <${Refusal} error=${action.error} policy=${state.data?.policy} />
  <//>`;
}

function NoShadow({ last }) {
  return html`
    ${
      last?.revision &&
      html`<${Notice} tone="good">
      <p>The shadow ${last.model} was promoted, as revision ${last.revision}, ${moment(last.ended_at)}.</p>
    <//>`
    }
    <p class="quiet">
      There is no shadow model. <code>demur deploy MODEL --shadow</code> tries one on this line's parts, and lets it decide nothing.
    </p>`;
}

function Findings({ report, policy }) {
  const { model, at, note, refusal, limits } = report;
  return html`
    <p>Model <b>${model}</b> has been the shadow since ${moment(at)}. It decides nothing.</p>
    ${note && html`<blockquote>${note}</blockquote>`}
    ${
      refusal
        ? html`<${Notice} tone="bad" title="It cannot keep the active limits, so it cannot be promoted">
          <${Reason} refusal=${refusal} policy=${policy} />
        <//>`
        : html`
        <div class="sideways"><table class="paired">
          <thead><tr>
            <th>On ${count(report.audits)} audits and ${count(report.decisions)} parts, with 95% intervals</th>
            <th class="value">Active</th><th class="value">Shadow</th><th class="value">Difference</th><th>Lower</th>
          </tr></thead>
          <tbody>
            <${Rate} words="Parts that are held, audits aside" rate=${report.held} show=${percent} />
            <${Rate} words="Parts that get a wrong answer" rate=${report.error} show=${percent} />
            ${limits.map(
              (each, index) => html`
              <${Rate} words=${each.says} rate=${each} show=${isShare(statedOf(policy, each, index)) ? percent : number} />`,
            )}
          </tbody>
        </table></div>
        <${Warnings} warnings=${report.notices} />
        <${Disagreements} report=${report} />`
    }`;
}

function Rate({ words, rate, show }) {
  const signed = (value) => `${value < 0 ? "−" : value > 0 ? "+" : ""}${show(Math.abs(value))}`;
  const cell = (estimate, spell) => html`<td class="value">
    ${estimate ? spell(estimate.value) : "–"}
    ${estimate && html`<div class="quiet">${estimate.interval.map(spell).join(" to ")}</div>`}
  </td>`;
  const [tone, verdict] = { shadow: ["good", "Shadow"], active: ["bad", "Active"] }[rate.lower] ?? [
    "unsure",
    "Cannot tell",
  ];
  return html`<tr>
    <th>${words} ${rate.contradicted && html`<${Badge} tone="bad">The shadow is over this limit<//>`}</th>
    ${cell(rate.active, show)}${cell(rate.shadow, show)}${cell(rate.difference, signed)}
    <td><${Badge} tone=${tone}>${verdict}<//></td>
  </tr>`;
}

function Disagreements({ report }) {
  const { decisions, disagreeing, disagreements } = report;
  if (!decisions) return null;
  return html`
    <h3>They disagree on ${count(disagreeing)} of ${count(decisions)} parts</h3>
    <p class="quiet">
      Among the audits, ${count(report.only_active_wrong)} are wrong only under the active model,
      and ${count(report.only_shadow_wrong)} only under the shadow.
    </p>
    ${
      disagreements.length > 0 &&
      html`<table aria-label="The latest disagreements">
      <thead><tr><th>Part</th><th>Active</th><th>Shadow</th><th>True class</th></tr></thead>
      <tbody>${disagreements.map((each) => html`<${Disagreement} key=${each.id} part=${each} />`)}</tbody>
    </table>`
    }`;
}

// An audit's answers are left out until it has an outcome, since its inspector may be looking.
function Disagreement({ part }) {
  const said = ({ decision, classes }) =>
    html`<td><i class="swatch ${decision}" />${classes.join(" or ") || "Reject"}</td>`;
  return html`<tr>
    <td><a href="#/review/${part.id}">${partName(part)}</a></td>
    ${
      part.audit && part.class === null
        ? html`<td colspan="2"><i class="swatch audit" />Drawn for audit</td>`
        : [part.active, part.shadow].map(said)
    }
    <td>${part.class ?? "–"}</td>
  </tr>`;
}

// Both name the shadow on show, and wait until it has been on show for longer than a click takes.
function Actions({ report: { model, revision, refusal, differences }, busy, act }) {
  const [note, setNote] = useState("");
  const [force, setForce] = useState(false);
  const isReady = useSettled(`${model} ${revision}`) && !busy;
  const body = { model, force, note: note.trim() || null };
  const promote = () => act(() => write("POST", "shadow/promote", { body, ifRevision: revision }));
  const remove = () => act(() => write("DELETE", `shadow?model=${model}`));
  return html`
    ${
      differences.length > 0 &&
      html`<${Notice} tone="unsure" title="It does not fit the callers of the active model">
      <p>${differences.join(" ")}</p>
      <${Check} checked=${force} onCheck=${setForce}>The callers are ready for that<//>
    <//>`
    }
    <${Form} class="row" onSubmit=${promote}>
      <${TextField} label="Note for the history" value=${note} onText=${setNote} maxlength="2000" />
      <button class="main" disabled=${!isReady || Boolean(refusal) || (differences.length > 0 && !force)}>Promote</button>
      <button type="button" disabled=${!isReady} onClick=${remove}>Remove</button>
    <//>`;
}
