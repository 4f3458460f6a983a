// Whether the line keeps its limits, and what it is deciding.

import { get } from "../core/api.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html } from "../core/ui.js";
import { Alarms } from "./alarms.js";
import { Drift } from "./drift.js";
import { Feed } from "./feed.js";
import { LiveLimits } from "./live_limits.js";
import { Shares } from "./shares.js";

async function loadWatch() {
  const monitor = await get("monitor");
  return { monitor, revision: await get(`constraints/${monitor.revision}`) };
}

export function NowPage() {
  const watch = useLoad(loadWatch, "", 3);
  return html`<div class="columns">
    <div>
      <${Loaded} state=${watch}>${({ monitor, revision }) => html`
        <${Alarms} monitor=${monitor} revision=${revision} onChange=${watch.reload} />
        <${LiveLimits} monitor=${monitor} revision=${revision} />`}
      <//>
      <${Shares} />
    </div>
    <div>
      <${Feed} />
      ${watch.data && html`<${Drift} monitor=${watch.data.monitor} />`}
    </div>
  </div>`;
}
