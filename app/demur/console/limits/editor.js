// One limit, as menus and a slider.

import { Check, Menu, NumberField } from "../core/components.js";
import { html } from "../core/ui.js";
import { guaranteeOf, isShare, limit, listed, perHour } from "../core/words.js";
import { ClassPicker } from "./class_picker.js";
import { Guarantee } from "./guarantees.js";
import { KINDS, sliderSteps, withRate } from "./kinds.js";

const KIND_OPTIONS = Object.entries(KINDS).map(([name, { words }]) => [name, words]);

export function Editor({
  place,
  constraint,
  policy,
  model: { classes, guarantees, segments },
  speed,
  onChange,
  onRemove,
  onFocus,
}) {
  const set = (fields) => onChange({ ...constraint, ...fields });
  const setKind = (kind) => onChange(withRate(constraint, kind, classes));
  return html`<div class="editor" role="group" aria-label="Limit ${place}" onFocusIn=${onFocus}>
    <div class="row">
      ${
        constraint.rate
          ? html`<${Menu} label="What to limit" value=${constraint.rate} options=${KIND_OPTIONS} onPick=${setKind} />`
          : html`<h3>${constraint.name}</h3>`
      }
      <button class="end" aria-label="Remove limit ${place}" onClick=${onRemove}>Remove</button>
    </div>
    <p class="quiet">${KINDS[constraint.rate]?.means ?? "A sum or a matrix, whose parts only the API can change."}</p>
    ${constraint.rate && html`<${Scope} constraint=${constraint} classes=${classes} set=${set} />`}
    ${Object.keys(segments).length > 0 && html`<${Segment} constraint=${constraint} segments=${segments} set=${set} />`}
    <${Limit} constraint=${constraint} classes=${classes} onLimit=${(max) => set({ max })} />
    ${
      speed &&
      constraint.rate === "workload" &&
      !(constraint.class || constraint.per || constraint.where) &&
      html`
      <p class="quiet">At the line's present speed, that is ${perHour(constraint.max * speed)}.</p>`
    }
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
  const pick = (field) => (names) =>
    set({ [field]: names.length ? names : undefined, name: undefined });
  function pickGood(good) {
    const others = (names) => names.filter((name) => !good.includes(name));
    const defects = others(listed(constraint.class));
    if (!others(classes).length) good = listed(constraint.as); // Some class must be left to be the defect.
    set({ as: good, class: defects.length ? defects : others(classes), name: undefined });
  }
  return html`<div class="row">
    ${
      (constraint.rate !== "label_error" || constraint.class) &&
      html`
      <${ClassPicker} label=${isConfusion ? "Defects" : "Among"} none=${!isConfusion && "All parts"}
        classes=${isConfusion ? classes.filter((name) => !listed(constraint.as).includes(name)) : classes} picked=${listed(constraint.class)} onPick=${pick("class")} />`
    }
    ${
      (isConfusion || constraint.rate === "label_error") &&
      html`
      <${ClassPicker} label="Passed as" none=${!isConfusion && "Any label"} classes=${classes}
        picked=${listed(constraint.as)} onPick=${isConfusion ? pickGood : pick("as")} />`
    }
  </div>`;
}

function Segment({ constraint, segments, set }) {
  const choices = [{}, ...Object.keys(segments).map((per) => ({ per }))];
  for (const [column, values] of Object.entries(segments))
    choices.push(...values.map((value) => ({ where: { [column]: value } })));
  const present = JSON.stringify({ per: constraint.per, where: constraint.where });
  const options = [...new Set([...choices.map((each) => JSON.stringify(each)), present])].map(
    (text) => {
      const { per, where = {} } = JSON.parse(text);
      const places = Object.entries(where).map(
        ([column, values]) => `${column} ${listed(values).join(" or ")}`,
      );
      return [
        text,
        [...(per ? [`Each ${per}`] : []), ...places].join(", ") || "All parts together",
      ];
    },
  );
  const pick = (text) =>
    set({ per: undefined, where: undefined, name: undefined, ...JSON.parse(text) });
  return html`<div class="row"><${Menu} label="For" value=${present} options=${options} onPick=${pick} /></div>`;
}

function Limit({ constraint, classes, onLimit }) {
  const steps = sliderSteps(constraint, classes);
  const step = Math.max(
    0,
    steps.findLastIndex((each) => each <= constraint.max),
  );
  const range = isShare(constraint) ? { scale: 100, unit: "%", min: 0, max: 100 } : {};
  return html`<div class="row">
    <${NumberField} label="At most" value=${constraint.max} onNumber=${onLimit} ...${range} />
    ${
      steps.length > 0 &&
      html`
      <input type="range" min="0" max=${steps.length - 1} value=${step} aria-label="Slide the limit"
        aria-valuetext=${limit(constraint)}
        onInput=${(event) => onLimit(steps[event.target.valueAsNumber])} />`
    }
  </div>`;
}
