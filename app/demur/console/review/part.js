// One decision, and the choice of its true class.

import { Card, Notice, Warnings } from "../core/components.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { answer, by, moment, partName, percent } from "../core/words.js";
import { keysFor, unlessScanned, useKeys } from "./keys.js";

const LIKELIEST = 6;

function whyHeld({ decision, reason, audit }) {
  if (decision === "subset") return "It was held back because the model could not tell these classes apart.";
  if (reason === "novel") return "It was held back because its measurements are unlike those the model learned from.";
  if (reason) return "It was held back because no answer was safe enough for the limits.";
  return audit ? "It was drawn at random for audit." : "It was not held back.";
}

export function Part({ decision, isReady, onClass }) {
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
      ${outcome.earlier.length > 0 && html`<p>Before that: ${outcome.earlier.map((each) => each.class).join(", ")}.</p>`}
    <//>`}
    ${mayReview && html`<${Classes} classes=${decision.order} isReady=${isReady} onClass=${onClass} />`}
    <h3>Features</h3>
    <dl class="features">
      ${Object.entries(features).map(([name, value]) => html`
        <div><dt>${name}</dt><dd title=${value}>${shown(value)}</dd></div>`)}
    </dl>
  <//>`;
}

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

function Classes({ classes, isReady, onClass }) {
  const keys = keysFor(classes);
  const choose = (name) => isReady && onClass(name);
  const keyed = classes.map((name, index) => [keys[index], unlessScanned(() => choose(name))]);
  useKeys(Object.fromEntries(keyed.filter(([key]) => key)));
  return html`
    <h3>True class</h3>
    <div class="classes" role="group" aria-label="True class" aria-busy=${!isReady}>
      ${classes.map((name, index) => html`<button aria-keyshortcuts=${keys[index]} onClick=${() => choose(name)}>
        ${keys[index] && keys[index] !== name.toLowerCase() && html`<kbd aria-hidden="true">${keys[index]}</kbd>`}${name}
      </button>`)}
    </div>
    <p class="quiet">Press a class's key. <kbd>←</kbd> <kbd>→</kbd> pass a part over, and <kbd>/</kbd> finds one.</p>`;
}
