// An alarm in the operator's words, from its facts. One from an older demur has only its `detail`.

import { html } from "../core/ui.js";
import { count, faults, limit, moment, partName, percent, rate } from "../core/words.js";
import { findLimit, inFormWords, nameOf } from "../limits/names.js";

const TITLES = {
  new_class: "A new class was found",
  constraint: "A limit is broken",
  signal: "The line has drifted",
  schedule: "A scheduled change was refused",
  learning: "Learning has stopped",
  budget: "A running limit has spent its budget",
  queue: "The review queue keeps growing",
  webhook: "Another system is not being told",
  extra: "A server lacks software that this model needs",
  stuck: "A gauge repeats itself",
  restore: "The database was restored from a copy",
  clock: "The clock was wrong",
};

export const titleOf = ({ kind, facts }) =>
  kind === "webhook" && facts?.refused
    ? "Another system refused some events"
    : (TITLES[kind] ?? "An alarm");

export const SIGNALS = {
  review: "Sent to review",
  novelty: "Unlike any seen",
  expected_error: "Expected errors",
};

const began = ({ first }) =>
  first &&
  html` It began near <a href="#/review/${first.id}">${partName(first)}</a>, on ${moment(first.at)}.`;

const WORDS = {
  constraint({ name, facts }, revision) {
    const stated = facts && findLimit(revision, name);
    if (!stated) return null;
    let seen =
      facts.rate === null
        ? "over"
        : `${rate(stated, facts.rate)} of the last ${count(facts.rows)} parts counted, and over`;
    if (facts.found)
      seen = `${faults(facts.found)} on record, which is at least ${rate(stated, facts.rate)} of ${count(facts.rows)} parts, and over`;
    return html`${stated.words}: ${seen} the limit of ${limit({ ...stated, max: facts.limit })}.${began(facts)}
      ${" "}Find the cause, or <a href="#/model">recalibrate</a>.`;
  },
  signal({ name, facts }) {
    if (!facts) return null;
    const share = `${percent(facts.rate)} of the last ${count(facts.rows)} parts`;
    return facts.column
      ? html`“${facts.column}” is missing, or has values that the model never saw, in ${share}.${began(facts)} Check its gauge.`
      : html`${SIGNALS[name]}: ${share}, where up to ${percent(facts.limit)} is usual.${began(facts)} “Signs of drift” shows what moved.`;
  },
  schedule: () =>
    html`Its limits could not be met, so the active ones stay. <a href="#/history">History</a> has the reason.`,
  new_class: ({
    name,
    facts,
  }) => html`Inspectors have found ${count(facts.parts)} ${facts.parts === 1 ? "part" : "parts"} of the class “${name}”, which the model lacks. Any label on one
    is a fault. Remove the cause, or <a href="#/model">train the model again</a>.`,
  queue: ({
    facts,
  }) => html`${count(facts.waiting)} parts were waiting, up from ${count(facts.before)} in two minutes.${" "}
    <a href="#/review">Review them</a> with more inspectors, or <a href="#/limits">limit the workload</a>.`,
  budget: ({ name }, revision) => `“${nameOf(revision, name)}” had spent its budget.`,
};

/** `revision` is the one under which it was raised, or a later one. */
export const alarmWords = (alarm, revision) =>
  WORDS[alarm.kind]?.(alarm, revision) ?? inFormWords(alarm.detail, revision);
