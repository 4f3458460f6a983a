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

/**
 * Shows `value` × `scale`, and takes a decimal point or comma. While the text is no valid number
 * the value is what it was before the typing began, and never some part of the text.
 */
export function NumberField({ label, value, scale = 1, unit, min = -Infinity, max = Infinity, whole, onNumber }) {
  const [typing, setTyping] = useState(null);
  function read({ target: { value: text } }) {
    const number = DECIMAL.test(text) ? Number(text.replace(",", ".")) : NaN;
    const isValid = number >= min && number <= max && (!whole || Number.isInteger(number));
    const earlier = typing?.earlier ?? value;
    setTyping({ text, earlier, isValid });
    onNumber(isValid ? tidy(number / scale) : earlier);
  }
  const isWrong = typing && !typing.isValid;
  return html`<label class="field number"><span>${label}</span>
    <span>
      <input inputmode="decimal" aria-label=${label} aria-invalid=${isWrong}
        value=${typing?.text ?? tidy(value * scale)} onInput=${read} onBlur=${() => setTyping(null)} />
      ${unit}
    </span>
  </label>`;
}

const DECIMAL = /^\s*-?(\d+[.,]?\d*|[.,]\d+)(e-?\d{1,2})?\s*$/;
const tidy = (number) => Number(number.toPrecision(12));

export function Check({ checked, onCheck, disabled, children }) {
  return html`<label class="check">
    <input type="checkbox" checked=${checked} disabled=${disabled} onChange=${(event) => onCheck(event.target.checked)} />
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
