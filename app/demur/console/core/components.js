// Pieces that every page uses. Each tone has a sign and words as well as a colour.

import { createContext, html, useContext, useEffect, useState } from "./ui.js";
import { clock, partName } from "./words.js";

const SIGNS = { good: "✓", unsure: "?", bad: "!", plain: "i" };

/** When the figures around a card were last loaded, if they can no longer be. */
export const Age = createContext(null);

export function Card({ title, heading = title, aside, children }) {
  const age = useContext(Age);
  return html`<section class=${age ? "card old" : "card"} aria-label=${title}>
    <header><h2>${heading}</h2>${age && html`<${Badge} tone="unsure">As of ${clock(age)}<//>`}${aside}</header>
    ${children}
  </section>`;
}

/** A long ref loses its start, since its end tells it from the next. */
export const Ref = ({ part }) =>
  html`<span class="ref" title=${partName(part)}><bdi>${partName(part)}</bdi></span>`;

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

/** What may void a certificate, and only the plant can judge. */
export const Caveats = ({ result: { caveats = [] } }) =>
  caveats.length > 0 &&
  html`<${Notice} tone="unsure" title="Check this before you rely on the limits">
    ${caveats.map((caveat) => html`<p>${caveat.replaceAll("`", "")}</p>`)}
  <//>`;

/** `options` are pairs of a value and its words. */
export function Menu({ label, value, options, onPick }) {
  return html`<label class="field"><span>${label}</span>
    <select aria-label=${label} onChange=${(event) => onPick(options[event.target.selectedIndex][0])}>
      ${options.map(([each, words]) => html`<option selected=${each === value}>${words}</option>`)}
    </select>
  </label>`;
}

/**
 * Shows `value` × `scale`, and takes a decimal point or comma, with or without its unit. Text that is
 * no valid number stays, with a message. The value is then what it was before the typing began.
 */
export function NumberField({
  label,
  value,
  scale = 1,
  unit = "",
  min = -Infinity,
  max = Infinity,
  whole,
  onNumber,
}) {
  const [typing, setTyping] = useState(null);
  useEffect(() => void (typing && typing.value !== value && setTyping(null)), [value]);
  function read({ target: { value: text } }) {
    const bare = unit ? text.replace(new RegExp(`${unit}\\s*$`), "") : text;
    const number = DECIMAL.test(bare) ? Number(bare.replace(",", ".")) : NaN;
    const isValid = number >= min && number <= max && (!whole || Number.isInteger(number));
    const earlier = typing?.earlier ?? value;
    const taken = isValid ? tidy(number / scale) : earlier;
    setTyping({ text, earlier, isValid, value: taken });
    onNumber(taken);
  }
  const isWrong = Boolean(typing) && !typing.isValid;
  const range =
    max < Infinity ? ` from ${min} to ${max}` : min > -Infinity ? ` of ${min} or more` : "";
  return html`<label class="field number"><span>${label}</span>
    <span>
      <input inputmode="decimal" aria-label=${label} aria-invalid=${isWrong}
        value=${typing?.text ?? tidy(value * scale)} onInput=${read} onBlur=${() => !isWrong && setTyping(null)} />
      ${unit}
    </span>
    ${isWrong && html`<small>Give a ${whole && "whole "}number${range}.</small>`}
  </label>`;
}

/** Call it before anything is done with a page's numbers. */
export function requireValidNumbers() {
  const wrong = document.querySelector(".number [aria-invalid=true]");
  if (!wrong) return;
  wrong.closest("details")?.setAttribute("open", "");
  wrong.focus();
  throw new Error(`“${wrong.ariaLabel}” cannot be “${wrong.value}”. Correct it first.`);
}

/** The time in a TimeField. It throws for one that the device's clock never shows. */
export function timeOf(text) {
  const time = new Date(text);
  if (!(time.getFullYear() <= 9999))
    throw new Error("Give a whole date and time, with a year of four digits.");
  if (time.getHours() !== Number(text.slice(11, 13)))
    throw new Error("That time is skipped when the clocks go forward.");
  return time;
}

export const TimeField = (props) =>
  html`<${TextField} type="datetime-local" max="9999-12-31T23:59" ...${props} />`;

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
