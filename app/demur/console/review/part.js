// One decision: its picture, its answer and why, and its values.

import { Card, Notice, Ref, Warnings } from "../core/components.js";
import { html } from "../core/ui.js";
import { answer, by, HOLDS, moment, partName, percent } from "../core/words.js";
import { inFormWords } from "../limits/names.js";
import { Picture, References } from "./picture.js";

const LIKELIEST = 6;
const LIKELY = 3; // The classes that get reference pictures.

function whyHeld({ decision, reason, audit }) {
  if (HOLDS[reason]) return `It was held back because ${HOLDS[reason]}.`;
  if (decision === "subset")
    return "It was held back because the model could not tell these classes apart.";
  if (reason === "novel")
    return "It was held back because its measurements are unlike those the model learned from.";
  if (reason === "screening")
    return "It was held back because the line is screening: a running limit's budget is spent.";
  if (reason) return "It was held back because no answer was safe enough for the limits.";
  return audit ? "It was drawn at random for audit." : "It was not held back.";
}

/** Its children, the class buttons, come first, so that they are in one place for every part. */
export function Part({ decision, children }) {
  const { id, outcome, features, image, isRecheck, isScores, takenBy } = decision;
  const isBlind = isRecheck || (decision.audit && !outcome);
  const likeliest = Object.entries(decision.probabilities).sort((one, other) => other[1] - one[1]);
  const likely = isBlind ? decision.order : likeliest.slice(0, LIKELY).map(([name]) => name);
  const measured = Object.entries(isBlind && isScores ? {} : features).filter(
    ([name]) => !/^image\.\d+$/.test(name),
  );
  const aside = html`<span class="quiet">${moment(decision.at)}</span>`;
  return html`<div class="part"><${Card} title=${partName(decision)} heading=${html`<${Ref} part=${decision} />`} aside=${aside}>
    ${children}
    ${takenBy && html`<${Notice} tone="unsure"><p>${takenBy} is inspecting this part.</p><//>`}
    ${
      image &&
      html`<div class="pictures">
      <${Picture} id=${id} heat=${!isBlind && image.heat} /><${References} id=${id} classes=${likely} />
    </div>`
    }
    ${
      isBlind
        ? html`<${Notice} title=${isRecheck ? "Second inspection" : "Audit"}>
          <p>This part was drawn at random. ${isRecheck ? "What others said" : "The model's answer"} stays hidden until its true class is recorded.</p>
        <//>`
        : html`<${Answer} decision=${decision} likeliest=${likeliest} /><${Warnings} warnings=${decision.warnings.map((each) => inFormWords(each))} />`
    }
    ${
      outcome &&
      !isBlind &&
      html`<${Notice} tone="good">
      <p>Its true class is <b>${outcome.class}</b>, as recorded${by(outcome.by ?? outcome.author)}, ${moment(outcome.at)}.</p>
      ${outcome.new_class && html`<p>The model that decided it lacks that class.</p>`}
      ${outcome.note && html`<p>Note: <bdi>${outcome.note}</bdi></p>`}
      ${outcome.second_look?.done && html`<p>Second look${by(outcome.second_look.by)}: ${withNote(outcome.second_look)}.</p>`}
      ${outcome.earlier.length > 0 && html`<p>Before that: ${outcome.earlier.map(withNote).join(", ")}.</p>`}
    <//>`
    }
    <${Values} title="Context" values=${Object.entries(decision.context ?? {})} />
    <${Values} title="Features" values=${measured} />
  <//></div>`;
}

function Values({ title, values }) {
  return (
    values.length > 0 &&
    html`<h3>${title}</h3>
    <dl class="features" aria-label=${title}>
      ${values.map(
        ([name, value]) => html`
        <div><dt>${name}</dt><dd title=${value} class=${/^[-+\d.,e]{1,24}$/i.test(shown(value)) ? "value" : null}>${shown(value)}</dd></div>`,
      )}
    </dl>`
  );
}

function cause({ feature, cause: kind, value, usual, towards }) {
  const isUsual = usual && value !== null && value >= usual[0] && value <= usual[1];
  const range = usual
    ? `; ${usual.map((end) => Number(end?.toPrecision(3))).join(" to ")} is usual`
    : "";
  const effect =
    kind === "doubt"
      ? `, which leaves ${towards} open`
      : isUsual
        ? ", which is odd beside the other values"
        : "";
  return html`<li><b>${feature}</b> is ${value === null ? "missing or new" : shown(value)}${effect}${range}.</li>`;
}

const withNote = (outcome) => (outcome.note ? `${outcome.class} (${outcome.note})` : outcome.class);

function shown(value) {
  if (value === null || value === "") return "missing";
  if (typeof value === "number" && !Number.isInteger(value)) return Number(value.toPrecision(6));
  return typeof value === "object" ? JSON.stringify(value) : `${value}`;
}

function Answer({ decision, likeliest }) {
  return html`
    <p class="verdict"><i class="swatch ${decision.decision}" /><strong>${answer(decision)}</strong></p>
    <p class="quiet">${whyHeld(decision)}${decision.reworked && " It was reworked."}
      ${decision.retest_of && html`${" "}<a href="#/review/${decision.retest_of}">See its earlier decision</a>`}
    </p>
    ${decision.why.length > 0 && html`<ul aria-label="Why it was held">${decision.why.map(cause)}</ul>`}
    <table class="probabilities" aria-label="Probabilities"><tbody>
      ${likeliest.slice(0, LIKELIEST).map(
        ([name, share]) => html`<tr>
        <th>${name}</th>
        <td><i style=${{ width: `${100 * share}%` }} /></td>
        <td class="value">${share < 0.001 ? "<0.1%" : percent(share)}</td>
      </tr>`,
      )}
    </tbody></table>`;
}
