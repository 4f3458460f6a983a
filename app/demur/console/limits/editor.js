// One limit, as menus and a slider.

import { Check, Menu, NumberField } from "../core/components.js";
import { html } from "../core/ui.js";
import { guaranteeOf, isShare, limit, listed } from "../core/words.js";
import { ClassPicker } from "./class_picker.js";
import { Guarantee } from "./guarantees.js";
import { KINDS, newConstraint, sliderSteps } from "./kinds.js";

const KIND_OPTIONS = Object.entries(KINDS).map(([name, { words }]) => [name, words]);

export function Editor({ place, constraint, policy, classes, guarantees, onChange, onRemove, onFocus }) {
  const set = (fields) => onChange({ ...constraint, ...fields });
  const setKind = (kind) => onChange({ ...newConstraint(kind, classes, constraint.as), guarantee: constraint.guarantee });
  return html`<div class="editor" role="group" aria-label="Limit ${place}" onFocusIn=${onFocus}>
    <div class="row">
      ${constraint.rate
        ? html`<${Menu} label="What to limit" value=${constraint.rate} options=${KIND_OPTIONS} onPick=${setKind} />`
        : html`<h3>${constraint.name}</h3>`}
      <button class="end" aria-label="Remove limit ${place}" onClick=${onRemove}>Remove</button>
    </div>
    <p class="quiet">${KINDS[constraint.rate]?.means ?? "A sum or a matrix, whose parts only the API can change."}</p>
    ${constraint.rate && html`<${Scope} constraint=${constraint} classes=${classes} set=${set} />`}
    <${Limit} constraint=${constraint} classes=${classes} onLimit=${(max) => set({ max })} />
    <${Guarantee} value=${guaranteeOf(constraint, policy)} tested=${guarantees}
      onPick=${(guarantee) => set({ guarantee })} />
    <${Check} checked=${Boolean(constraint.fixed)} onCheck=${(fixed) => set({ fixed })}>
      Never offer to loosen it
    <//>
  </div>`;
}

function Scope({ constraint, classes, set }) {
  const isConfusion = constraint.rate === "confusion";
  // A name would go on saying what the limit used to be about.
  const pick = (field) => (names) => set({ [field]: names.length ? names : undefined, name: undefined });
  function pickGood(good) {
    const others = (names) => names.filter((name) => !good.includes(name));
    const defects = others(listed(constraint.class));
    set({ as: good, class: defects.length ? defects : others(classes), name: undefined });
  }
  return html`<div class="row">
    ${(constraint.rate !== "label_error" || constraint.class) && html`
      <${ClassPicker} label=${isConfusion ? "Defects" : "Among"} none=${!isConfusion && "All parts"}
        classes=${classes} picked=${listed(constraint.class)} onPick=${pick("class")} />`}
    ${(isConfusion || constraint.rate === "label_error") && html`
      <${ClassPicker} label="Passed as" none=${!isConfusion && "Any label"} classes=${classes}
        picked=${listed(constraint.as)} onPick=${isConfusion ? pickGood : pick("as")} />`}
  </div>`;
}

function Limit({ constraint, classes, onLimit }) {
  const steps = sliderSteps(constraint, classes);
  const step = Math.max(0, steps.findLastIndex((each) => each <= constraint.max));
  const range = isShare(constraint) ? { scale: 100, unit: "%", min: 0, max: 100 } : {};
  return html`<div class="row">
    <${NumberField} label="At most" value=${constraint.max} onNumber=${onLimit} ...${range} />
    ${steps.length > 0 && html`
      <input type="range" min="0" max=${steps.length - 1} value=${step} aria-label="Slide the limit"
        aria-valuetext=${limit(constraint)}
        onInput=${(event) => onLimit(steps[event.target.valueAsNumber])} />`}
  </div>`;
}
