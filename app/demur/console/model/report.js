// The model report, in a frame that can run nothing. It keeps our origin only so that its links work.

import { get } from "../core/api.js";
import { Loaded, useLoad } from "../core/loading.js";
import { Card } from "../core/components.js";
import { html, useEffect } from "../core/ui.js";

// A frame cannot send a key, so the page is fetched for it.
const loadReport = async () => URL.createObjectURL(new Blob([await get("model/report")], { type: "text/html" }));

export function Report({ model }) {
  const report = useLoad(loadReport, model);
  useEffect(() => () => URL.revokeObjectURL(report.data), [report.data]);
  const state = report.fresh ? report : {};
  const download = state.data && html`<a href=${state.data} download="demur-${model}.html">Download</a>`;
  return html`<${Card} title="Report" aside=${download}>
    <${Loaded} state=${state} waiting="Drawing the report. This takes some seconds after each change…">
      ${(url) => html`<iframe class="report" title="The model report" sandbox="allow-same-origin" src=${url} />`}
    <//>
  <//>`;
}
