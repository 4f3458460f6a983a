// Some of the model's classes, in a list that folds away.

import { Check } from "../core/components.js";
import { html } from "../core/ui.js";

const MOST_NAMED = 4;

/** `none` is what no class at all means. Without it, one must stay picked. */
export function ClassPicker({ label, classes, picked, none, onPick }) {
  const toggle = (name, on) =>
    classes.filter((each) => (each === name ? on : picked.includes(each)));
  const words = picked.length > MOST_NAMED ? `${picked.length} classes` : picked.join(", ") || none;
  const pick = (names) => onPick(names.length || none ? names : [...picked]);
  return html`<details class="picker">
    <summary><span class="quiet">${label}</span> ${words}</summary>
    <div role="group" aria-label=${label}>
      ${classes.map(
        (name) => html`
        <${Check} checked=${picked.includes(name)} onCheck=${(on) => pick(toggle(name, on))}>${name}<//>`,
      )}
      ${picked.length > 2 && html`<button onClick=${() => pick(picked.slice(0, 1))}>Only ${picked[0]}</button>`}
    </div>
  </details>`;
}
