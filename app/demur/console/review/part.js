// One decision, and the choice of its true class.

import { Card, Notice, Warnings } from "../core/components.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { answer, by, moment, partName, percent } from "../core/words.js";
import { Classes } from "./classes.js";

const LIKELIEST = 6;

function whyHeld({ decision, reason, audit }) {
  if (decision === "subset") return "It was held back because the model could not tell these classes apart.";
  if (reason === "novel") return "It was held back because its measurements are unlike those the model learned from.";
  if (reason === "screening") return "It was held back because the line is screening: a running limit's budget is spent.";
  if (reason) return "It was held back because no answer was safe enough for the limits.";
  return audit ? "It was drawn at random for audit." : "It was not held back.";
}

export function Part({ decision, isReady, onFinding }) {
  const { mayReview } = useSession();
  const { outcome, features } = decision;
  const aside = html`<span class="quiet">${moment(decision.at)}, revision ${decision.revision}</span>`;
  return html`<${Card} title=${partName(decision)} aside=${aside}>
    ${decision.audit && !outcome
      ? html`<${Notice} title="Audit">
          <p>This part was drawn at random. The model's answer stays hidden until its true class is recorded.</p>
        <//>`
      : html`<${Answer} decision=${decision} />`}
    <${Warnings} warnings=${decision.warnings} />
    ${outcome && html`<${Notice} tone="good">
      <p>Its true class is <b>${outcome.class}</b>, as recorded${by(outcome.by ?? outcome.author)}, ${moment(outcome.at)}.</p>
      ${outcome.new_class && html`<p>The model that decided it lacks that class.</p>`}
      ${outcome.note && html`<p>Note: <bdi>${outcome.note}</bdi></p>`}
      ${outcome.earlier.length > 0 && html`<p>Before that: ${outcome.earlier.map(withNote).join(", ")}.</p>`}
    <//>`}
    ${mayReview && html`
      <${Classes} key=${decision.id} classes=${decision.order} added=${decision.added} isReady=${isReady} onFinding=${onFinding} />`}
    ${decision.context && html`<h3>Context</h3>
      <dl class="features" aria-label="Context">
        ${Object.entries(decision.context).map(([name, value]) => html`
          <div><dt>${name}</dt><dd title=${value}>${value}</dd></div>`)}
      </dl>`}
    <h3>Features</h3>
    <dl class="features">
      ${Object.entries(features).map(([name, value]) => html`
        <div><dt>${name}</dt><dd title=${value}>${shown(value)}</dd></div>`)}
    </dl>
  <//>`;
}

const withNote = (outcome) => (outcome.note ? `${outcome.class} (${outcome.note})` : outcome.class);

function shown(value) {
  if (value === null || value === "") return "missing";
  if (typeof value === "number" && !Number.isInteger(value)) return Number(value.toPrecision(6));
  return typeof value === "object" ? JSON.stringify(value) : `${value}`;
}

function Answer({ decision }) {
  const likeliest = Object.entries(decision.probabilities).sort((one, other) => other[1] - one[1]);
  return html`
    <p class="verdict"><i class="swatch ${decision.decision}" /><strong>${answer(decision)}</strong></p>
    <p class="quiet">${whyHeld(decision)}</p>
    <table class="probabilities" aria-label="Probabilities"><tbody>
      ${likeliest.slice(0, LIKELIEST).map(([name, share]) => html`<tr>
        <th>${name}</th>
        <td><i style=${{ width: `${100 * share}%` }} /></td>
        <td class="value">${share < 0.001 ? "<0.1%" : percent(share)}</td>
      </tr>`)}
    </tbody></table>`;
}
