// A running limit: its state, its allowance, and its budget over time.

import { Notice } from "../core/components.js";
import { html } from "../core/ui.js";
import { allowanceOf, count, faults, promise, rate } from "../core/words.js";
import { BudgetChart } from "./budget_chart.js";
import { Standing } from "./standing.js";

/** `stated` is the limit as its revision's result has it, and `account` as the `budget` has. `status` is the monitor's. */
export function RunningLimit({ stated, account, status, budget, constraint, policy }) {
  const { balance, forgiven, parts } = account;
  return html`<article class="live-limit" aria-label=${account.name}>
    <h3>${promise({ ...stated, ...account }, policy)}</h3>
    <div class="reading">
      <strong class="figure">${rate(constraint, account.rate)}</strong>
      <span class="quiet">${parts ? `estimated on ${count(parts)} parts so far` : "no parts counted yet"}</span>
      <${Standing} state=${account.gave_way ? "gave_way" : account.state} status=${status} />
    </div>
    <p>${account.status}</p>
    <dl class="tiles">
      <div><dt>${balance < 0 ? "Debt" : "Credit"}</dt><dd>${faults(Math.abs(balance))}</dd></div>
      <div><dt>Allowance</dt><dd>${faults(account.allowance)}</dd></div>
      <div><dt>In flight</dt><dd>${count(budget.in_flight)} parts</dd></div>
    </dl>
    <${BudgetChart} account=${account} />
    <p class="quiet">
      ${allowanceOf(account)}
      ${forgiven >= 0.5 && ` It includes a debt of ${faults(forgiven)} that was written off.`}
      ${
        budget.most_in_flight > 0 &&
        ` Parts in flight, decided since the oldest unanswered audit, come on top: ${count(budget.most_in_flight)} at most so far.`
      }
    </p>
  </article>`;
}

/** The limits that stopped running before they had repaid what they owed. */
export function ClosedAccounts({ closed }) {
  return closed
    .filter(({ balance }) => balance <= -1)
    .map(
      ({ says, balance }) => html`
    <${Notice} tone="unsure" title="A limit that no longer runs left a debt of ${faults(-balance)}">
      <p>It was: ${says} The next running limit on the same rate takes the debt over.</p>
    <//>`,
    );
}
