// The figures of a draft beside those of the active revision.

import { html } from "../core/ui.js";
import { capitalised, listed, number, percent, rate, workloadOf } from "../core/words.js";
import { subjectOf } from "./kinds.js";
import { statedOf } from "./names.js";

const OVERALL = {
  "Get a label": (result) => result.shares.label,
  "Get a subset": (result) => result.shares.subset,
  "Are rejected": (result) => result.shares.reject,
  "Get a wrong answer": (result) => result.error,
};

/** `speed` is the line's, in parts an hour. */
export function Comparison({ active, draft: { policy, result, others = [] }, speed }) {
  const keyOf = (constraint, segment) => JSON.stringify([subjectOf(constraint), segment ?? null]);
  const before = (constraint, segment) =>
    active.result.constraints.find(
      (each, index) =>
        keyOf(statedOf(active.policy, each, index), each.segment) === keyOf(constraint, segment),
    );
  const unlimited = others.filter(
    (each) => !policy.constraints.map(subjectOf).includes(subjectOf(each)),
  );
  const kept = new Set(policy.constraints.map(subjectOf));
  const dropped = active.result.constraints
    .map((each, index) => [each, statedOf(active.policy, each, index)])
    .filter(([, stated]) => !kept.has(subjectOf(stated)));
  return html`<table class="comparison">
    <thead>
      <tr><th>Parts that…</th><th class="value">Revision ${active.revision}</th><th class="value">Draft</th></tr>
    </thead>
    <tbody>
      <tr class="lead">
        <th>Go to a person, audits included</th>
        <td class="value">${percent(workloadOf(active))}</td>
        <td class="value">${percent(result.workload)}</td>
      </tr>
      ${
        speed &&
        html`<${Row} words="That is, in parts an hour at the present speed"
        was=${number(workloadOf(active) * speed)} is=${number(result.workload * speed)} />`
      }
      ${Object.entries(OVERALL).map(
        ([words, read]) => html`
        <${Row} words=${words} was=${percent(read(active.result))} is=${percent(read(result))} />`,
      )}
    </tbody>
    <tbody>
      ${result.constraints.map((entry, index) => {
        const { says, observed, bound, guarantee, segment } = entry;
        const constraint = statedOf(policy, entry, index);
        const words = html`${says}${(bound !== null || guarantee === "running") && html` <b>${capitalised(guarantee)}.</b>`}`;
        const was = rate(constraint, before(constraint, segment)?.observed);
        return html`<${Row} words=${words} was=${was} is=${rate(constraint, observed)} />`;
      })}
      ${dropped.map(
        ([{ says, observed }, stated]) => html`
        <${Row} words=${html`<b>Removed:</b> ${says}`} was=${rate(stated, observed)} is="No limit" />`,
      )}
      ${unlimited.map(
        (each) => html`
        <${Row} words=${escapes(each)} was=${percent(before(each)?.observed)} is=${percent(each.observed)} />`,
      )}
    </tbody>
  </table>`;
}

const Row = ({ words, was, is }) =>
  html`<tr><th>${words}</th><td class="value quiet">${was}</td><td class="value">${is}</td></tr>`;

function escapes({ rate: kind, as }) {
  const good = listed(as).join(" or ");
  return kind === "confusion"
    ? `Escapes the other way: of the parts that are not ${good}, those passed as such. No limit.`
    : `Escapes the other way: of the parts passed as ${good}, those that are not. No limit.`;
}
