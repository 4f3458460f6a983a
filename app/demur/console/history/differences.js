// What differs between two revisions, or between two policies.

import { html } from "../core/ui.js";
import { exactPercent, guaranteeOf, limit, percent, workloadOf } from "../core/words.js";
import { bySubject } from "../limits/kinds.js";
import { limitName, limitWords } from "../limits/names.js";

const plain = (value) =>
  value === null ? "none" : typeof value === "object" ? JSON.stringify(value) : `${value}`;

const FIELDS = {
  Model: ({ model }) => model,
  Confidence: ({ policy }) => exactPercent(policy.confidence),
  "Drawn for audit": ({ policy }) => exactPercent(policy.audit),
  "Inspected twice": ({ policy }) => exactPercent(policy.recheck ?? 0),
  "On an alarm": ({ policy }) => policy.on_alarm ?? "warn",
  "A part that is sent again": ({ policy }) =>
    policy.retest === "allow" ? "is decided afresh" : "stays held",
  "Columns that may repeat": ({ policy }) => policy.may_repeat?.join(", ") || null,
  Learning: ({ policy }) => (policy.learn ? "on" : "off"),
  "Ordinary parts taken for novel": ({ policy }) => exactPercent(policy.novelty),
  "Most classes in a subset": ({ policy }) => policy.max_subset,
  "Cost of a wrong answer": ({ policy }) => policy.costs.error,
  "Cost of a reject": ({ policy }) => policy.costs.reject ?? "no rejects",
  "Cost of each extra class": ({ policy }) => policy.costs.extra_class,
  "Wrong answers are priced": ({ policy }) => policy.costs.priced,
  "Costs of confusions": ({ policy }) => policy.costs.confusions,
  "Cost matrix": ({ policy }) => policy.costs.matrix,
  Options: ({ policy }) => policy.options,
  Posterior: ({ policy }) => policy.posterior,
  Criterion: ({ policy }) => policy.criterion,
  "Class mix": ({ policy }) => policy.priors,
};

const limitsOf = ({ policy }) =>
  bySubject(policy.constraints.map((each) => ({ ...each, guarantee: guaranteeOf(each, policy) })));

function limitChanges(was, is) {
  if (!was) return [["Added", limitWords(is)]];
  if (!is) return [["Removed", limitWords(was)]];
  const sense = is.max < was.max ? "Tightened" : "Loosened";
  return [
    was.max !== is.max && [sense, `${limitWords(is)}. It was ${limit(was)}.`],
    was.guarantee !== is.guarantee && [
      "Changed",
      `${limitName(is)}: ${was.guarantee} → ${is.guarantee}`,
    ],
    !was.fixed !== !is.fixed && [
      "Changed",
      `${limitName(is)}: ${is.fixed ? "never" : "may be"} offered looser`,
    ],
    `${was.without ?? ""}` !== `${is.without ?? ""}` && [
      "Changed",
      `${limitName(is)}: it leaves out ${is.without?.join(", ") || "no class"}`,
    ],
    limitName(was) !== limitName(is) && ["Renamed", `${limitName(was)} → ${limitName(is)}`],
  ].filter(Boolean);
}

export function Differences({ before, after }) {
  const [old, present] = [before, after].map(limitsOf);
  const changes = [...new Set([...present.keys(), ...old.keys()])].flatMap((key) =>
    limitChanges(old.get(key), present.get(key)),
  );
  for (const [words, read] of Object.entries(FIELDS)) {
    const [was, is] = [before, after].map((revision) => plain(read(revision) ?? null));
    if (was !== is) changes.push(["Changed", `${words}: ${was} → ${is}`]);
  }
  if (!changes.length)
    return html`<p class="quiet">${after.model ? "The policy and the model are the same." : "It changes nothing."}</p>`;
  if (after.result)
    changes.push([
      "Workload",
      `${percent(workloadOf(before))} → ${percent(workloadOf(after))} of parts`,
    ]);
  return html`<dl class="differences">${changes.map(([how, what]) => html`<dt>${how}</dt><dd>${what}</dd>`)}</dl>`;
}
