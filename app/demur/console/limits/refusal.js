// Why a policy gets no rule, and the nearest one that would. It is built from the refusal's fields.

import { Notice } from "../core/components.js";
import { Failure } from "../core/loading.js";
import { html } from "../core/ui.js";
import { count, listed, percent } from "../core/words.js";
import { fieldName, inFormWords, limitName, limitWords } from "./names.js";

const TITLES = {
  infeasible: "These limits cannot be met",
  insufficient_data: "There is too little data for these limits",
  worse_model: "The new model is worse on the newest parts",
  solve_timeout: "This took too long to solve",
};

/** `deed` completes "Nothing was". `policy` is the one that was asked for. */
export function Refusal({ error, policy, deed = "changed", onNearest }) {
  if (!error) return null;
  const { code, nearest, field, message } = error;
  if (code === "stale_revision" || code === "stale_dry_run") {
    return html`<${Notice} tone="bad"><p>Nothing was ${deed}, because the line had changed meanwhile.</p><//>`;
  }
  if (code === "invalid_request" && fieldName(field)) {
    return html`<${Notice} tone="bad" title="${fieldName(field)} cannot be used">
      <p>${inFormWords(message.replace(`${field}: `, "").replace(`${field.replace("policy.", "")}: `, ""))}</p>
    <//>`;
  }
  if (!TITLES[code]) return html`<${Failure} error=${error} title="Nothing was ${deed}" />`;
  return html`<${Notice} tone="bad" title=${TITLES[code]}>
    <${Reason} refusal=${error} policy=${policy} />
    ${
      nearest &&
      onNearest &&
      html`
      <ul>${nearest.constraints.map((each) => html`<li>${limitWords(each)}</li>`)}</ul>
      <button type="button" onClick=${() => onNearest(nearest)}>Use the nearest limits</button>`
    }
  <//>`;
}

export function Reason({ refusal, policy }) {
  return html`
    ${sentences(refusal, policy ?? refusal.nearest).map((words) => html`<p>${words}</p>`)}
    <details><summary>As the service puts it</summary><p class="quiet">${refusal.detail}</p></details>`;
}

function sentences(refusal, policy) {
  const {
    code,
    conflict = [],
    rows_have: have,
    rows_needed: needed,
    tightest_limit: tightest,
    unit,
  } = refusal;
  if (code === "worse_model")
    return ["It stays off the line. Check the latest outcomes for mistakes."];
  if (code === "solve_timeout") return ["Try fewer limits."];
  const limits = atFault(conflict, refusal, policy);
  if (code === "infeasible") {
    return [
      `This model cannot keep ${limits}${conflict.length > 1 ? " together" : ""}. Loosen a limit, or fit a better model.`,
    ];
  }
  if (refusal.audits_have != null) {
    const more = refusal.audits_needed
      ? `, and it takes about ${count(refusal.audits_needed)}`
      : "";
    return [
      html`${count(refusal.audits_have)} audits are answered${more}. <a href="#/review">Record more outcomes</a>, or draw more parts for audit.`,
    ];
  }
  const kind = `held-out ${refusal.class ? `${listed(refusal.class).join(" or ")} ` : ""}${unit === "lots" ? "lots" : "parts"}`;
  return [
    have != null && needed
      ? `To show ${limits} takes ${count(needed)} ${kind}, and the model has ${count(have)}.`
      : `The ${kind} cannot show ${limits}.`,
    tightest != null && `No limit under ${percent(tightest)} can be shown today.`,
    refusal.table_rows_needed &&
      `A table of about ${count(refusal.table_rows_needed)} parts would do.`,
    "A running guarantee needs no such parts.",
  ].filter(Boolean);
}

/** A refusal gives each of its limits by its place in the policy, and by its segment. */
function atFault(conflict, { at_fault: places = [] }, policy) {
  const named = conflict.map((name, index) => {
    const stated = policy?.constraints[places[index]?.constraint];
    return `“${stated ? limitName(stated, places[index].segment) : name}”`;
  });
  return (
    named.slice(0, 6).join(" and ") + (named.length > 6 ? ` and ${named.length - 6} more` : "") ||
    "these limits"
  );
}
