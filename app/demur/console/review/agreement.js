// How well the inspectors agree, on the parts that two of them saw.

import { get } from "../core/api.js";
import { Card } from "../core/components.js";
import { Aging, useLoad } from "../core/loading.js";
import { html } from "../core/ui.js";
import { count, partName, percent } from "../core/words.js";

const MOST_LISTED = 5;
const fixed = (value) => value.toFixed(2);

export function Agreement() {
  const state = useLoad(() => get("reviews/agreement"), "", 20);
  if (!state.data?.all) return null;
  const { all, inspectors, disagreements } = state.data;
  return html`<${Aging} state=${state}><${Card} title="Agreement">
    <table>
      <thead><tr><th>Inspector</th><th class="value">Parts</th><th class="value">Agreed</th><th class="value">Kappa, 95%</th></tr></thead>
      <tbody>${[...inspectors, { by: "All", ...all }].map(
        ({ by, parts, agreement, kappa, kappa_interval: ends }) => html`<tr>
        <th>${by}</th><td class="value">${count(parts)}</td><td class="value">${percent(agreement)}</td>
        <td class="value">${kappa === null ? "–" : html`${fixed(kappa)}<br /><span class="quiet">${ends.map(fixed).join(" to ")}</span>`}</td>
      </tr>`,
      )}</tbody>
    </table>
    <p class="quiet">Each is set against the others. A kappa of 1 is full agreement, and 0 is what chance gives.</p>
    ${disagreements.slice(0, MOST_LISTED).map(
      ({ decision: id, ref, first, second }) => html`<p>
      <a href="#/review/${id}">${partName({ id, ref })}</a>: ${first.class} by ${first.by}, ${second.class} by ${second.by}.
      ${second.note && html` Note: <bdi>${second.note}</bdi>`}
    </p>`,
    )}
  <//><//>`;
}
