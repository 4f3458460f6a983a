// The kinds of limit that the menus offer, what each measures, and the values that their sliders take.

import { guaranteeOf, isShare, listed } from "../core/words.js";

export const KINDS = {
  error: {
    words: "Wrong answers",
    means: "An answer that lacks the true class. A reject is no error.",
  },
  confusion: {
    words: "Escapes, as a share of defects",
    means: "Of the parts that truly have a defect, those that pass as good.",
  },
  label_error: {
    words: "Escapes, as a share of shipped parts",
    means: "Of the parts that pass as good, those that are not.",
  },
  review: { words: "Parts sent to a person", means: "Subsets and rejects together." },
  workload: { words: "Workload, audits included", means: "All the parts that people see." },
  reject: { words: "Rejects", means: "Parts that get no answer." },
  subset: { words: "Subsets", means: "Parts that get a short list of classes." },
  indecision: { words: "Subsets that are right", means: "Short lists that hold the true class." },
  set_size: { words: "Classes in an answer", means: "On average. A reject counts as all of them." },
};

const GOOD = /^(ok|okay|good|pass|passed|normal|conforming)$/i;
const FIRST_LIMITS = { error: 0.05, confusion: 0.02, label_error: 0.02, set_size: 1.5 };
const DECADE = [1, 1.2, 1.5, 1.8, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9];
const SHARES = [1000, 100, 10].flatMap((divisor) =>
  DECADE.map((step) => (10 * step) / (10 * divisor)),
);

export function newConstraint(rate, classes, good) {
  good ??= classes.find((name) => GOOD.test(name)) ?? classes[0];
  const constraint = { rate, max: FIRST_LIMITS[rate] ?? 0.25 };
  if (rate === "confusion")
    constraint.class = classes.filter((name) => !listed(good).includes(name));
  if (rate === "confusion" || rate === "label_error") constraint.as = good;
  return constraint;
}

/** The same limit on another rate. What was typed stays, wherever it still makes sense. */
export function withRate(constraint, rate, classes) {
  const { max, guarantee, fixed, per, where } = constraint;
  const fresh = newConstraint(rate, classes, constraint.as);
  return {
    ...fresh,
    max: isShare(fresh) === isShare(constraint) ? max : fresh.max,
    guarantee,
    fixed,
    per,
    where,
  };
}

/** What a constraint measures, whatever its name and limit. */
export const subjectOf = (each) =>
  JSON.stringify([
    each.rate,
    listed(each.class).toSorted(),
    listed(each.as).toSorted(),
    each.terms,
    each.matrix,
    each.per,
    each.where,
  ]);

/** Constraints by what they measure and, among those alike, by their order. */
export function bySubject(constraints) {
  const limits = new Map();
  for (const constraint of constraints) {
    let key = subjectOf(constraint);
    while (limits.has(key)) key += "+";
    limits.set(key, constraint);
  }
  return limits;
}

/** The other meaning of "escapes", as a limit that cannot bind, so that its rate can be shown. */
function otherMeaning({ rate, as }, classes) {
  if (!as || listed(as).length === classes.length) return null;
  const other = newConstraint(rate === "confusion" ? "label_error" : "confusion", classes, as);
  return { ...other, max: 1, guarantee: "estimated" };
}

/** What every forecast solves. An idle limit still shifts the search, so all must have the same. */
export function withOtherMeanings(policy, classes) {
  // Beside an estimated limit, a running one on people would be forecast as unable to move the rule.
  if (
    policy.constraints.some(
      (each) => guaranteeOf(each, policy) === "running" && !limitsErrors(each),
    )
  )
    return policy;
  const others = policy.constraints.map((each) => otherMeaning(each, classes)).filter(Boolean);
  return { ...policy, constraints: [...policy.constraints, ...others] };
}

/** None for a sum or a matrix, whose range is unknown. */
export function sliderSteps(constraint, classes) {
  if (isShare(constraint)) return SHARES;
  if (constraint.rate !== "set_size") return [];
  const widest = Math.min(classes.length, 4);
  return Array.from({ length: 41 }, (_, step) =>
    Number((1 + (step * (widest - 1)) / 40).toFixed(3)),
  );
}

/** Whether tightening it sends more parts to people, and not more errors down the line. */
export const limitsErrors = ({ rate }) => ["error", "confusion", "label_error"].includes(rate);
