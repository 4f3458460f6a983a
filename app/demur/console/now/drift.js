// The signs of drift that need no inspection.

import { Badge, Card } from "../core/components.js";
import { html } from "../core/ui.js";
import { number, percent } from "../core/words.js";
import { SIGNALS } from "./alarm_words.js";

const STATUSES = {
  ok: ["good", "Steady"],
  unknown: ["unsure", "Unclear"],
  alarm: ["bad", "Drifted"],
};
const NOTABLE_SHIFT = 0.25; // Standard deviations.

export function Drift({ monitor: { signals, features }, budget }) {
  const moved = features.filter(({ shift }) => shift === null || Math.abs(shift) >= NOTABLE_SHIFT);
  return html`<${Card} title="Signs of drift">
    <table>
      <thead><tr><th>Parts</th><th class="value">Usual</th><th class="value">Lately</th><th class="value">Status</th></tr></thead>
      <tbody>${signals.map(
        ({ name, says, baseline, observed, recent, status }) => html`<tr>
        <th title=${says}>${SIGNALS[name]}</th>
        <td class="value">${percent(baseline)}</td>
        <td class="value">${percent(recent ?? observed)}</td>
        <td class="value"><${Badge} tone=${STATUSES[status][0]}>${STATUSES[status][1]}<//></td>
      </tr>`,
      )}</tbody>
    </table>
    ${
      budget.limits.length > 0 &&
      html`
      <p class="quiet">These are under the rule as it was solved, and leave out what a running limit holds.</p>`
    }
    ${moved.length > 0 && html`<p class="quiet">Moved most: ${moved.slice(0, 3).map(movement).join("; ")}.</p>`}
  <//>`;
}

function movement({ name, shift }) {
  if (shift === null) return `${name} has no values`;
  return `${name} is ${number(Math.abs(shift))} standard deviations ${shift > 0 ? "up" : "down"}`;
}
