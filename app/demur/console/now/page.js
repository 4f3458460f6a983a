// Whether the line keeps its limits, and what it is deciding.

import { get } from "../core/api.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html } from "../core/ui.js";
import { Learning } from "../model/learning.js";
import { Alarms } from "./alarms.js";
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
  return html`<div class="columns">
    <div>
      <${Loaded} state=${watch}>${({ monitor, budget, revision }) => html`
        <${Alarms} monitor=${monitor} budget=${budget} revision=${revision} onChange=${watch.reload} />
        <${LiveLimits} monitor=${monitor} budget=${budget} revision=${revision} />`}
      <//>
      <${Shares} />
    </div>
    <div>
      <${Learning} onlyInUse onChange=${watch.reload} />
      <${Feed} />
      ${watch.data && html`<${Drift} monitor=${watch.data.monitor} budget=${watch.data.budget} />`}
    </div>
  </div>`;
}
