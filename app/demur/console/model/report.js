// The model report, in a frame that can run nothing. It keeps our origin only so that its links work.

import { get } from "../core/api.js";
import { Card } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html, useEffect } from "../core/ui.js";

// A frame cannot send a key, so the page is fetched for it.
const loadReport = async () =>
  URL.createObjectURL(new Blob([await get("model/report")], { type: "text/html" }));

/** A link within a frame would add to the history, so that Back seemed to do nothing. */
function scrollOnLinks({ target: { contentDocument: page } }) {
  page.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link) return;
    event.preventDefault();
    page.getElementById(link.getAttribute("href").slice(1))?.scrollIntoView();
  });
}

export function Report({ revision: { revision, model, result } }) {
  const promises = result.constraints.map(({ contradicted, suspended }) => [
    contradicted,
    suspended,
  ]);
  const report = useLoad(loadReport, JSON.stringify([revision, promises]));
  useEffect(() => () => URL.revokeObjectURL(report.data), [report.data]);
  const state = report.fresh ? report : {};
  const download =
    state.data &&
    html`<a href=${state.data} download="demur-${model}-revision-${revision}.html">Download</a>`;
  return html`<${Card} title="Report" aside=${download}>
    <${Loaded} state=${state} waiting="Drawing the report. This takes some seconds after each change…">
      ${(url) => html`<iframe key=${url} onLoad=${scrollOnLinks} class="report" title="The model report" sandbox="allow-same-origin" src=${url} />`}
    <//>
  <//>`;
}
