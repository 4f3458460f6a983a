// Limits and fields by the words that the form uses for them.

import { limit, listed } from "../core/words.js";
import { KINDS } from "./kinds.js";

const FIELDS = {
  audit: "Drawn for audit",
  recheck: "Inspected twice",
  confidence: "Confidence",
  guarantee: "Guarantee",
  learn: "Learning",
  max: "At most",
  max_subset: "Most classes in a subset",
  on_alarm: "Hold every part while a limit's alarm is open",
  retest: "Refs repeat on this line",
  class: "Defects",
  as: "Passed as",
  per: "For",
  where: "For",
  reject: "Cost of a reject",
  error: "Cost of a wrong answer",
  extra_class: "Cost of each extra class",
  since: "Audits since",
  at: "Time",
  skip_overdue: "Leave out overdue audits",
  retrain: "Train everything again",
};

const either = (names) => listed(names).join(" or ");

/** The policy's constraint behind an entry of its result, of which it may have one for each segment. */
export const statedOf = (policy, entry, index) => policy.constraints[entry.constraint ?? index];

/** A name that somebody gave stays. `segment` is that of an entry in a result. */
export function limitName(constraint, segment) {
  const { rate, name, class: among, as, per, where } = constraint;
  let words = name ?? "A sum of rates";
  if (rate && (!name || new RegExp(`^${rate}($|[[# ])`).test(name))) {
    if (rate === "confusion") words = `${either(among)} passed as ${either(as)}`;
    else if (rate === "label_error")
      words = `Escapes among parts ${as ? `passed as ${either(as)}` : "with a label"}`;
    else words = `${KINDS[rate].words}${among ? ` among ${either(among)}` : ""}`;
  }
  const places = Object.entries(segment ?? where ?? {}).map(
    ([column, values]) => `${column} ${either(values) || "unknown"}`,
  );
  return [words, ...places, ...(per && !segment ? [`each ${per}`] : [])].join(", ");
}

export const limitWords = (constraint) => `${limitName(constraint)}: at most ${limit(constraint)}`;

/** The constraint that the service calls `name`, with its `words`. `result` may be absent. */
export function findLimit({ policy, result }, name) {
  const index = result?.constraints.findIndex((each) => each.name === name) ?? -1;
  if (index >= 0) {
    const stated = statedOf(policy, result.constraints[index], index);
    return { ...stated, words: limitName(stated, result.constraints[index].segment) };
  }
  const stated = policy.constraints.find((each) => each.name === name);
  return stated && { ...stated, words: limitName(stated) };
}

export const nameOf = (revision, name) => findLimit(revision, name)?.words ?? FIELDS[name] ?? name;

/** For a problem's `field`, such as constraints.0.max. */
export function fieldName(field = "") {
  const steps = field.replace(/^policy\./, "").split(".");
  const own = FIELDS[steps.findLast((step) => FIELDS[step])];
  return steps[0] === "constraints" && steps[1]
    ? `Limit ${Number(steps[1]) + 1}${own ? `, “${own}”` : ""}`
    : own && `“${own}”`;
}

/** A warning has no fields, so the names in it are exchanged for the form's. */
export function inFormWords(text, revision) {
  const names = (revision?.result?.constraints ?? [])
    .map(({ name }) => name)
    .filter((name) => /[[_]/.test(name));
  let words = text
    .replace("`error` too", "wrong answers too")
    .replace(/`(?:costs\.)?(\w+)`/g, (_, name) => `“${FIELDS[name] ?? name}”`);
  for (const name of names.toSorted((one, other) => other.length - one.length)) {
    words = words.replaceAll(name, () => `“${nameOf(revision, name)}”`);
  }
  return words.replaceAll("`", "");
}
