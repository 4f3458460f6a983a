// The kinds of guarantee, by what each is for, and what a running one allows.

import { Menu, NumberField } from "../core/components.js";
import { html } from "../core/ui.js";
import { allowanceOf } from "../core/words.js";
import { nameOf } from "./names.js";

const MOST_SHOWN = 8;
const GUARANTEES = {
  running: {
    words: "Running: for a drifting line",
    means:
      "Holds for any parts, within an allowance. It needs audits, and the line holds more parts by itself when they find faults.",
  },
  certified: {
    words: "Certified: for a steady line",
    means:
      "Tested once on held-out rows. It holds from the first part, for as long as parts stay like those rows.",
  },
  "cross-validated": {
    words: "Cross-validated: for a small table",
    means:
      "Tested on the whole table, fold by fold. The confidence is approximate, and parts must stay like its rows.",
  },
  estimated: {
    words: "Estimated: for a mere target",
    means:
      "The model's own forecast, with no margin. It sends the fewest parts to a person, and may be exceeded.",
  },
};

/** `tested` are those that the model has the rows for. The others need none. */
export function Guarantee({ value, tested, onPick }) {
  const offered = ["running", "estimated", value, ...tested];
  const options = Object.entries(GUARANTEES).filter(([name]) => offered.includes(name));
  return html`<div class="row">
      <${Menu} label="Guarantee" value=${value} options=${options.map(([name, { words }]) => [name, words])}
        onPick=${onPick} />
    </div>
    <p class="quiet">${GUARANTEES[value].means}</p>`;
}

/** With the share of audits, which sets them. It stays at hand when there is no `result`. */
export function Allowances({ policy, result, onChange }) {
  const running = result?.constraints.filter(({ allowance }) => allowance !== null) ?? [];
  return html`<div class="allowances" role="group" aria-label="Allowances">
    ${running.slice(0, MOST_SHOWN).map((each) => html`<p><b>${nameOf({ policy, result }, each.name)}:</b> ${allowanceOf(each)}</p>`)}
    <div class="row">
      <${NumberField} label="Drawn for audit" value=${policy.audit} scale=${100} unit="%" min="0" max="100"
        onNumber=${(audit) => onChange({ ...policy, audit })} />
      <span class="quiet grow">
        More audits make an allowance smaller. A limit that has run before keeps its balance, and
        its allowance may be larger than this.
      </span>
    </div>
  </div>`;
}
