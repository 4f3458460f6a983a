// Why a policy gets no rule, and the nearest one that would.

import { Notice } from "../core/components.js";
import { html } from "../core/ui.js";
import { limit } from "../core/words.js";

const TITLES = {
  infeasible: "These limits cannot be met",
  insufficient_data: "There is too little data for these limits",
  solve_timeout: "This took too long to solve",
};

/** The service's message, less its names for fields. */
export const inPlainWords = (detail) => detail.replaceAll("`nearest`", "The nearest policy").replaceAll("`", "");

export function Refusal({ error, onNearest }) {
  if (!error) return null;
  const { code, nearest } = error;
  return html`<${Notice} tone="bad" title=${TITLES[code] ?? "This did not work"}>
    <p>${inPlainWords(error.message)}</p>
    ${nearest && onNearest && html`
      <ul>${nearest.constraints.map((each) => html`<li>${each.name}: at most ${limit(each)}</li>`)}</ul>
      <button type="button" onClick=${() => onNearest(nearest)}>Use the nearest limits</button>`}
  <//>`;
}
