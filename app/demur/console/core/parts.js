// Pieces that every page uses. Each tone has a sign and words as well as a colour.

import { html, useState } from "./ui.js";

const SIGNS = { good: "✓", unsure: "?", bad: "!", plain: "i" };

export function Card({ title, aside, children }) {
  return html`<section class="card" aria-label=${title}>
    <header><h2>${title}</h2>${aside}</header>
    ${children}
  </section>`;
}

export function Badge({ tone = "plain", children }) {
  return html`<span class="badge ${tone}"><b aria-hidden="true">${SIGNS[tone]}</b>${children}</span>`;
}

export function Notice({ tone = "plain", title, children }) {
  return html`<div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>
    <b aria-hidden="true">${SIGNS[tone]}</b>
    <div>${title && html`<strong>${title}</strong>`}${children}</div>
  </div>`;
}

export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

export const Warnings = ({ warnings }) =>
  warnings.map((warning) => html`<${Notice}><p>${warning}</p><//>`);

/** `options` are pairs of a value and its words. */
export function Menu({ label, value, options, onPick }) {
  return html`<label class="field"><span>${label}</span>
    <select aria-label=${label} onChange=${(event) => onPick(options[event.target.selectedIndex][0])}>
      ${options.map(([each, words]) => html`<option selected=${each === value}>${words}</option>`)}
    </select>
  </label>`;
}

/** Shows `value` × `scale`. Half-typed text stays as typed, and only a valid number is passed on. */
export function NumberField({ label, value, scale = 1, unit, min, max, step = "any", onNumber }) {
  const [typed, setTyped] = useState(null);
  function read({ target }) {
    setTyped(target.value);
    if (target.checkValidity()) onNumber(tidy(target.valueAsNumber / scale));
  }
  return html`<label class="field number"><span>${label}</span>
    <span>
      <input type="number" required min=${min} max=${max} step=${step} aria-label=${label}
        value=${typed ?? tidy(value * scale)} onInput=${read} onBlur=${() => setTyped(null)} />
      ${unit}
    </span>
  </label>`;
}

const tidy = (number) => Number(number.toPrecision(12));

export function Check({ checked, onCheck, children }) {
  return html`<label class="check">
    <input type="checkbox" checked=${checked} onChange=${(event) => onCheck(event.target.checked)} />
    ${children}
  </label>`;
}

export function TextField({ label, value, onText, type = "text", ...more }) {
  return html`<label class="field text"><span>${label}</span>
    <input type=${type} value=${value} onInput=${(event) => onText(event.target.value)} ...${more} />
  </label>`;
}

export function Form({ onSubmit, children, ...more }) {
  function submit(event) {
    event.preventDefault();
    onSubmit();
  }
  return html`<form onSubmit=${submit} ...${more}>${children}</form>`;
}
