// Numbers, times, limits and answers, in words.

const percents = (options) => new Intl.NumberFormat("en", { style: "percent", ...options });
const [coarse, fine] = [2, 3].map((digits) => percents({ maximumSignificantDigits: digits }));
const whole = percents({ maximumSignificantDigits: 10 });
const numbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const percent = (share) =>
  share == null ? "–" : (share < 0.1 ? coarse : fine).format(share);

/** For what an operator set, which must never be shown rounded. */
export const exactPercent = (share) => whole.format(share);
export const number = (value) => (value == null ? "–" : numbers.format(value));
export const count = (value) => value.toLocaleString("en");
export const perHour = (parts) => `${number(parts)} parts an hour`;
export const clock = (at) => new Date(at).toLocaleTimeString([], { hourCycle: "h23" });
export const dayAndClock = (at) =>
  `${new Date(at).toLocaleDateString([], { day: "numeric", month: "short" })}, ${clock(at)}`;
export const listed = (classes) => [classes ?? []].flat();

/** How far back a chart may go, in seconds and in words. */
export const SPANS = [
  [600, "10 minutes"],
  [3600, "hour"],
  [86400, "day"],
  [604800, "week"],
];

export const moment = (at) =>
  new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** With its zone, for a time that somebody chose. */
export const zonedMoment = (at) =>
  `${moment(at)} ${new Intl.DateTimeFormat([], { timeZoneName: "short" }).formatToParts(new Date(at)).at(-1).value}`;

export function duration(seconds) {
  const [size, unit] = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ].find(([each]) => seconds >= 2 * each) ?? [1, "second"];
  return new Intl.NumberFormat("en", { style: "unit", unit, unitDisplay: "long" }).format(
    Math.floor(seconds / size),
  );
}

/** Sums, matrices and set sizes are plain numbers. */
export const isShare = (constraint) => Boolean(constraint.rate) && constraint.rate !== "set_size";
export const rate = (constraint, value) => (isShare(constraint) ? percent(value) : number(value));
export const limit = (constraint) =>
  isShare(constraint) ? exactPercent(constraint.max) : `${constraint.max}`;

/** A limit of a result, with how firmly it holds. */
export function promise({ says, guarantee, contradicted, suspended, gave_way: gaveWay }, policy) {
  if (contradicted) return `${says.slice(0, -1)}: contradicted by the line's own parts.`;
  if (suspended)
    return `${says.slice(0, -1)}: no promise while a running limit has moved the rule.`;
  if (gaveWay) return `${says.slice(0, -1)}: not being kept.`;
  const confidence = exactPercent(policy.confidence);
  const firmness = {
    certified: `with ${confidence} confidence`,
    "cross-validated": `cross-validated, with about ${confidence} confidence`,
    running: `within an allowance, however the line drifts, with ${confidence} confidence`,
    estimated: "as an estimate only",
  };
  return `${says.slice(0, -1)}, ${firmness[guarantee]}.`;
}

export function faults(amount) {
  const rounded = Math.round(amount);
  return `${count(rounded)} ${rounded === 1 ? "fault" : "faults"}`;
}

/** A running limit's allowance, in faults and in parts. */
export function allowanceOf({ allowance, allowance_parts: parts }) {
  const inParts = parts
    ? ` After ${count(parts)} parts, that is a tenth of what the limit allows.`
    : "";
  return `Over its whole life, the line may exceed this limit by an allowance of ${faults(allowance)}.${inParts}`;
}

export const guaranteeOf = (constraint, policy) => constraint.guarantee ?? policy.guarantee;

export const hasGuarantee = (policy, guarantee) =>
  policy.constraints.some((each) => guaranteeOf(each, policy) === guarantee);

/** Whether some limit is only cross-validated, so that the policy's test is no certificate. */
export const isCrossValidated = (policy) => hasGuarantee(policy, "cross-validated");

/** Whether it has limits, and no test stands behind any. */
export const isUntested = (policy) =>
  policy.constraints.length > 0 && !isCrossValidated(policy) && !hasGuarantee(policy, "certified");

export const capitalised = (words) => words[0].toUpperCase() + words.slice(1);

export const isContradicted = (result) => result.constraints.some((each) => each.contradicted);

export function answer({ decision, classes, reason }) {
  if (decision !== "reject") return classes.join(" or ");
  return reason === "novel" ? "Reject: unlike any part seen" : `Reject: ${reason}`;
}

/** Why the line holds a part whatever its answer. */
export const HOLDS = {
  no_policy: "nobody had stated limits for this line",
  retest: "this ref did not ship before",
  stuck: "the gauge kept repeating itself",
  old_rule: "a rule of an earlier release gave this label, and the limits must be applied again",
};

/** The share of parts that go to a person. Until somebody states a policy, all do. */
export const workloadOf = ({ stated, result }) => (stated === false ? 1 : result.workload);

export const partName = ({ id, ref }) => ref || `Decision ${id}`;

/** By the name of a key, of which there may be none. */
export const by = (author) => (author ? ` by ${author}` : "");
