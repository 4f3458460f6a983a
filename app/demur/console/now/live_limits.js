// Each active limit, with its live rate.

import { Badge, Card, Caveats, Empty, Notice, Warnings } from "../core/components.js";
import { isLearned } from "../core/revisions.js";
import { html } from "../core/ui.js";
import {
  by,
  count,
  exactPercent,
  faults,
  isShare,
  moment,
  partName,
  promise,
  rate,
} from "../core/words.js";
import { inFormWords, limitName, statedOf } from "../limits/names.js";
import { ClosedAccounts, RunningLimit } from "./running_limit.js";
import { STATUSES, Standing } from "./standing.js";

const isAboutHolding = (notice) => notice.startsWith("Nobody has stated"); // The card says that in its own words.

export function LiveLimits({ monitor, budget, revision }) {
  const { policy, result } = revision;
  const { overdue, awaited, awaited_ref: ref, awaited_at: since } = monitor.audits;
  const needsAudits = monitor.constraints.some(({ source }) => source !== "decisions");
  const accounts = budget.revision === revision.revision ? budget.limits : [];
  const aside = html`<span class="quiet">
    Revision ${revision.revision}, ${isLearned(revision) ? "learned" : "set"} ${moment(revision.at)}${by(revision.author)}
  </span>`;
  function liveOf({ name }) {
    const [live, account] = [monitor.constraints, accounts].map((each) =>
      each.find((other) => other.name === name),
    );
    return { ...live, ...account, status: live?.status }; // An account's own status is a sentence.
  }
  function trouble(stated) {
    const { status, state, observed } = liveOf(stated);
    return (
      1e6 * (status === "alarm" || state === "screening") +
      1e3 * (state === "tightened") +
      (observed ?? -1)
    );
  }
  function show(stated, index) {
    const [live, account] = [monitor.constraints, accounts].map((each) =>
      each.find(({ name }) => name === stated.name),
    );
    const facts = { key: stated.name, constraint: statedOf(policy, stated, index), policy };
    if (account)
      return html`<${RunningLimit} stated=${stated} account=${account} status=${live?.status} budget=${budget} ...${facts} />`;
    if (!live || live.source === "account") return null; // The limits changed between two requests.
    return html`<${LiveLimit} live=${{ ...stated, ...live }} ...${facts} />`;
  }
  return html`<${Card} title="Active limits" aside=${aside}>
    ${
      revision.stated === false &&
      html`<${Notice} tone="unsure" title="Every part is held">
      <p>Nobody has stated limits for this line yet, so nothing ships. <a href="#/limits">State the limits</a></p>
    <//>`
    }
    ${!result.constraints.length && html`<${Empty}>No limits are set, so nothing is promised.<//>`}
    ${policy.constraints.map((constraint, place) => {
      const entries = result.constraints
        .map((each, index) => [each, index])
        .filter(([each, index]) => (each.constraint ?? index) === place);
      const [worst, ...others] = entries.toSorted(
        ([one], [other]) => trouble(other) - trouble(one),
      );
      return html`${show(...worst)}${
        others.length > 0 &&
        html`
        <${Segments} constraint=${constraint} entries=${others.map(([each]) => ({ ...each, ...liveOf(each) }))} />`
      }`;
    })}
    <${Caveats} result=${result} />
    <${ClosedAccounts} closed=${budget.closed} />
    <${Warnings} warnings=${revision.notices.filter((each) => !isAboutHolding(each)).map((each) => inFormWords(each, revision))} />
    ${
      needsAudits &&
      !policy.audit &&
      html`
      <${Notice} tone="unsure"><p>No part is drawn for audit, so errors cannot be watched.</p><//>`
    }
    ${
      overdue > 0 &&
      html`
      <${Notice} tone="unsure"><p>Overdue audits: ${count(overdue)}. Each counts at its worst until it is answered.</p><//>`
    }
    ${
      needsAudits &&
      policy.audit > 0 &&
      html`<p class="quiet">
      Errors are counted on audits: ${exactPercent(policy.audit)} of parts, drawn at random.
      ${
        awaited &&
        html`${" "}The rates wait for <a href="#/review/${awaited}">${partName({ id: awaited, ref })}</a>,
        of ${moment(since)}.`
      }
    </p>`
    }
  <//>`;
}

/** The other segments of a limit, from the worst down. */
function Segments({ constraint, entries }) {
  return html`<table class="segments" aria-label="The other segments"><tbody>
    ${entries.map(
      ({ name, segment, observed, rows, status, state }) => html`
      <tr key=${name}>
        <th>${limitName(constraint, segment)}</th>
        <td class="value">${rate(constraint, rows ? observed : null)}</td>
        <td class="value"><${Standing} state=${state} status=${status} /></td>
      </tr>`,
    )}
  </tbody></table>`;
}

function LiveLimit({ live, constraint, policy }) {
  const [tone, words] = STATUSES[live.contradicted ? "alarm" : live.status];
  const [low, high] = live.interval.map((end) => rate(constraint, Number(end.toFixed(4))));
  // After a long healthy past, an alarm may rest on the latest rows alone. Those then lead.
  const isRecent = tone === "bad" && live.recent > Math.max(live.max, live.observed ?? 0);
  const overall = `on ${count(live.rows)} ${live.source}; between ${low} and ${high}`;
  const basis = isRecent ? `lately, and ${rate(constraint, live.observed)} ${overall}` : overall;
  const shown = isRecent
    ? { ...live, observed: live.recent, interval: [live.recent, live.recent] }
    : live;
  return html`<article class="live-limit">
    <h3>${promise(live, policy)}</h3>
    <div class="reading">
      <strong class="figure">${rate(constraint, shown.observed)}</strong>
      <span class="quiet">${live.rows ? basis : isRecent ? "lately" : `no ${live.source} counted yet`}</span>
      <${Badge} tone=${tone}>${words}<//>
    </div>
    ${live.found > 0 && html`<p class="quiet">On record, audits or not: ${faults(live.found)}.</p>`}
    ${isShare(constraint) && live.rows > 0 && html`<${Gauge} live=${shown} />`}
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
