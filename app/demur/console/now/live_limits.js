// Each active limit, with its live rate.

import { Badge, Card, Empty, Notice, Warnings } from "../core/components.js";
import { isLearned } from "../core/revisions.js";
import { html } from "../core/ui.js";
import { by, count, exactPercent, isShare, moment, partName, promise, rate } from "../core/words.js";
import { ClosedAccounts, RunningLimit } from "./running_limit.js";

const STATUSES = {
  ok: ["good", "No sign of a breach"],
  unknown: ["unsure", "Not enough evidence"],
  alarm: ["bad", "Over the limit"],
};

export function LiveLimits({ monitor, budget, revision }) {
  const { policy, result } = revision;
  const { overdue, awaited, awaited_ref: ref, awaited_at: since } = monitor.audits;
  const needsAudits = monitor.constraints.some(({ source }) => source !== "decisions");
  const accounts = budget.revision === revision.revision ? budget.limits : [];
  const aside = html`<span class="quiet">
    Revision ${revision.revision}, ${isLearned(revision) ? "learned" : "set"} ${moment(revision.at)}${by(revision.author)}
  </span>`;
  function show(stated, index) {
    const [live, account] = [monitor.constraints, accounts].map((each) => each.find(({ name }) => name === stated.name));
    const facts = { key: stated.name, constraint: policy.constraints[index], policy };
    if (account) return html`<${RunningLimit} stated=${stated} account=${account} budget=${budget} ...${facts} />`;
    if (!live || live.source === "account") return null; // The limits changed between two requests.
    return html`<${LiveLimit} live=${{ ...stated, ...live }} ...${facts} />`;
  }
  return html`<${Card} title="Active limits" aside=${aside}>
    ${!result.constraints.length && html`<${Empty}>No limits are set, so nothing is promised.<//>`}
    ${result.constraints.map(show)}
    <${ClosedAccounts} closed=${budget.closed} />
    <${Warnings} warnings=${revision.notices} />
    ${needsAudits && !policy.audit && html`
      <${Notice} tone="unsure"><p>No part is drawn for audit, so errors cannot be watched.</p><//>`}
    ${overdue > 0 && html`
      <${Notice} tone="unsure"><p>Overdue audits: ${count(overdue)}. Each counts at its worst until it is answered.</p><//>`}
    ${needsAudits && policy.audit > 0 && html`<p class="quiet">
      Errors are counted on audits: ${exactPercent(policy.audit)} of parts, drawn at random.
      ${awaited && html`${" "}The rates wait for <a href="#/review/${awaited}">${partName({ id: awaited, ref })}</a>,
        of ${moment(since)}.`}
    </p>`}
  <//>`;
}

function LiveLimit({ live, constraint, policy }) {
  const [tone, words] = STATUSES[live.contradicted ? "alarm" : live.status];
  const [low, high] = live.interval.map((end) => rate(constraint, Number(end.toFixed(4))));
  // After a long healthy past, an alarm may rest on the latest rows alone.
  const lately = tone === "bad" && live.recent !== null ? `; lately ${rate(constraint, live.recent)}` : "";
  const basis = `on ${count(live.rows)} ${live.source}; between ${low} and ${high}${lately}`;
  return html`<article class="live-limit">
    <h3>${promise(live, policy)}</h3>
    <div class="reading">
      <strong class="figure">${rate(constraint, live.observed)}</strong>
      <span class="quiet">${live.rows ? basis : `no ${live.source} counted yet${lately}`}</span>
      <${Badge} tone=${tone}>${words}<//>
    </div>
    ${isShare(constraint) && live.rows > 0 && html`<${Gauge} live=${live} />`}
  </article>`;
}

function Gauge({ live: { max, observed, interval } }) {
  const end = Math.min(1, Math.max(2 * max, 1.2 * observed, 0.001));
  const place = (share) => `${100 * Math.min(1, share / end)}%`;
  return html`<div class="gauge" aria-hidden="true">
    <i class="range" style=${{ left: place(interval[0]), right: `calc(100% - ${place(interval[1])})` }} />
    <i class="dot" style=${{ left: place(observed) }} />
    <i class="limit" style=${{ left: place(max) }}><span>limit ${exactPercent(max)}</span></i>
  </div>`;
}
