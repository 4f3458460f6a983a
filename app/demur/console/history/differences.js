// What differs between two revisions.

import { html } from "../core/ui.js";
import { exactPercent, limit, percent } from "../core/words.js";
import { subjectOf } from "../limits/kinds.js";

const plain = (value) => (value === null ? "none" : typeof value === "object" ? JSON.stringify(value) : `${value}`);

const FIELDS = {
  Model: ({ model }) => model,
  Confidence: ({ policy }) => exactPercent(policy.confidence),
  "Drawn for audit": ({ policy }) => exactPercent(policy.audit),
  "On an alarm": ({ policy }) => policy.on_alarm ?? "warn",
  Learning: ({ policy }) => (policy.learn ? "on" : "off"),
  "Ordinary parts taken for novel": ({ policy }) => exactPercent(policy.novelty),
  "Most classes in a subset": ({ policy }) => policy.max_subset,
  "Cost of a wrong answer": ({ policy }) => policy.costs.error,
  "Cost of a reject": ({ policy }) => policy.costs.reject ?? "no rejects",
  "Cost of each extra class": ({ policy }) => policy.costs.extra_class,
  "Costs of confusions": ({ policy }) => policy.costs.confusions,
  "Cost matrix": ({ policy }) => policy.costs.matrix,
  Options: ({ policy }) => policy.options,
  Posterior: ({ policy }) => policy.posterior,
  Criterion: ({ policy }) => policy.criterion,
  "Class mix": ({ policy }) => policy.priors,
};

/** A revision's limits, by what they measure and, among those alike, by their order. */
function limitsOf({ policy, result }) {
  const limits = new Map();
  policy.constraints.forEach((constraint, index) => {
    let key = subjectOf(constraint);
    while (limits.has(key)) key += "+";
    limits.set(key, { ...constraint, ...result.constraints[index] });
  });
  return limits;
}

function limitChanges(was, is) {
  if (!was) return [["Added", is.says]];
  if (!is) return [["Removed", was.says]];
  const sense = is.max < was.max ? "Tightened" : "Loosened";
  return [
    was.max !== is.max && [sense, `${is.says} It was ${limit(was)}.`],
    was.guarantee !== is.guarantee && ["Changed", `${is.name}: ${was.guarantee} → ${is.guarantee}`],
    was.fixed !== is.fixed && ["Changed", `${is.name}: ${is.fixed ? "never" : "may be"} offered looser`],
    was.name !== is.name && ["Renamed", `${was.name} → ${is.name}`],
  ].filter(Boolean);
}

export function Differences({ before, after }) {
  const [old, present] = [before, after].map(limitsOf);
  const changes = [...new Set([...present.keys(), ...old.keys()])].flatMap((key) =>
    limitChanges(old.get(key), present.get(key)));
  for (const [words, read] of Object.entries(FIELDS)) {
    const [was, is] = [before, after].map((revision) => plain(read(revision) ?? null));
    if (was !== is) changes.push(["Changed", `${words}: ${was} → ${is}`]);
  }
  if (!changes.length) return html`<p class="quiet">The policy and the model are the same.</p>`;
  changes.push(["Workload", `${percent(before.result.workload)} → ${percent(after.result.workload)} of parts`]);
  return html`<dl class="differences">${changes.map(([how, what]) => html`<dt>${how}</dt><dd>${what}</dd>`)}</dl>`;
}
