// Who changed what, and when.

import { get } from "../core/api.js";
import { Card } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html, useState } from "../core/ui.js";
import { Scheduled, useSchedule } from "../limits/scheduled.js";
import { PastAlarms } from "../now/alarms.js";
import { Compare } from "./compare.js";
import { Refusals } from "./refusals.js";
import { Revisions } from "./revisions.js";
import { Statement } from "./statement.js";
import { Timeline } from "./timeline.js";

const PAGE = 25;

/** One more than is listed, for the oldest to be compared with. A run of learned ones counts as its last. */
async function loadLatest(count) {
  const active = await get("constraints");
  const revisions = [];
  for (
    let after = active.revision + 1;
    after > 1 && revisions.length <= count;
    after = revisions.at(-1).revision
  ) {
    const limit = Math.min(1000, count + 1 - revisions.length);
    revisions.push(
      ...(await get("constraints/history", { order: "desc", condensed: true, after, limit }))
        .revisions,
    );
  }
  return revisions
    .toReversed()
    .map((each) => (each.revision === active.revision ? asItStands(each, active) : each));
}

/** The history has each revision as it was made. The active one's promises may have lapsed since. */
function asItStands(stored, active) {
  const constraints = stored.result.constraints.map((each, index) => {
    const { suspended, contradicted } = active.result.constraints[index];
    return { ...each, suspended, contradicted };
  });
  return { ...stored, stated: active.stated, result: { ...stored.result, constraints } };
}

export function HistoryPage() {
  const [count, setCount] = useState(PAGE);
  const history = useLoad(() => loadLatest(count), count, 10);
  const schedule = useSchedule(true);
  return html`<${Loaded} state=${history}>${(revisions) => html`<div class="columns even">
    <div>
      <${Statement} />
      <${Card} title="Revisions">
        <${Revisions} revisions=${revisions} onChange=${history.reload} />
        ${revisions[0].revision > 1 && html`<button onClick=${() => setCount(count + PAGE)}>Show earlier</button>`}
      <//>
    </div>
    <div>
      <${Timeline} revisions=${revisions} />
      ${revisions.length > 1 && html`<${Compare} revisions=${revisions} />`}
      <${Scheduled} schedule=${schedule} />
      <${Refusals} />
      <${PastAlarms} />
    </div>
  </div>`}<//>`;
}
