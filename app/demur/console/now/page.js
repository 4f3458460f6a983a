// Whether the line keeps its limits, and what it is deciding.

import { get } from "../core/api.js";
import { Aging, Loaded, useLoad } from "../core/loading.js";
import { html } from "../core/ui.js";
import { Scheduled, useSchedule } from "../limits/scheduled.js";
import { Learning } from "../model/learning.js";
import { Alarms, PastAlarms } from "./alarms.js";
import { Backlog } from "./backlog.js";
import { Drift } from "./drift.js";
import { Feed } from "./feed.js";
import { LiveLimits } from "./live_limits.js";
import { Shares } from "./shares.js";

async function loadWatch() {
  const [monitor, budget] = await Promise.all([get("monitor"), get("budget")]);
  // Asked for each time, since a certificate is suspended and restored within one revision.
  return { monitor, budget, revision: await get(`constraints/${monitor.revision}`) };
}

export function NowPage() {
  const watch = useLoad(loadWatch, "", 3);
  const schedule = useSchedule();
  return html`<div class="columns">
    <div>
      <${Loaded} state=${watch}>${({ monitor, budget, revision }) => html`
        <${Alarms} monitor=${monitor} budget=${budget} revision=${revision} onChange=${watch.reload} />
        <${LiveLimits} monitor=${monitor} budget=${budget} revision=${revision} />`}
      <//>
      <${Shares} />
      <${Scheduled} schedule=${schedule} />
      <${PastAlarms} lately open=${watch.data?.monitor.alarms.length} />
    </div>
    <div>
      <${Learning} onlyInUse onChange=${watch.reload} />
      <${Backlog} />
      <${Feed} />
      ${watch.data && html`<${Aging} state=${watch}><${Drift} monitor=${watch.data.monitor} budget=${watch.data.budget} /><//>`}
    </div>
  </div>`;
}
