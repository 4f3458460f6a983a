// The statement for a period, as a page to open or to save.

import { get } from "../core/api.js";
import { Card, Form, Menu, TimeField, timeOf } from "../core/components.js";
import { Failure, useAction } from "../core/loading.js";
import { html, useEffect, useState } from "../core/ui.js";

const DAY_MS = 86_400_000;
const monthStart = (back) => new Date(new Date().getFullYear(), new Date().getMonth() - back);

// Months are those of the device's clock. An end that is left out is open.
const PERIODS = {
  "The last 24 hours": () => ({ since: new Date(Date.now() - DAY_MS) }),
  "This month": () => ({ since: monthStart(0) }),
  "Last month": () => ({ since: monthStart(1), until: monthStart(0) }),
  "The whole log": () => ({}),
  "Between two times": ({ since, until }) => ({
    since: since && timeOf(since),
    until: until && timeOf(until),
  }),
};
const OPTIONS = Object.keys(PERIODS).map((words) => [words, words]);

/** A link cannot send a key, so the page is fetched first. */
async function fetchStatement(ends) {
  const given = Object.entries(ends).filter(([, at]) => at);
  const times = Object.fromEntries(given.map(([end, at]) => [end, at.toISOString()]));
  const page = await get("statement", { format: "html", ...times });
  const days = given.map(([end, at]) => `-${end}-${at.toLocaleDateString("sv")}`); // Swedish dates are ISO's.
  const url = URL.createObjectURL(new Blob([page], { type: "text/html;charset=utf-8" }));
  return { url, file: `demur-statement${days.join("")}.html` };
}

export function Statement() {
  const [wish, setWish] = useState({ period: "This month", since: "", until: "" });
  const action = useAction();
  const { busy, result, error } = action;
  useEffect(() => () => result && URL.revokeObjectURL(result.url), [result]);
  const set = (field) => (value) => {
    setWish((earlier) => ({ ...earlier, [field]: value }));
    action.clear();
  };
  return html`<${Card} title="Statement">
    <p class="quiet">Whether each limit was kept over a period, as one page for a customer or an auditor.</p>
    <${Form} onSubmit=${() => action.run(() => fetchStatement(PERIODS[wish.period](wish)))}>
      <fieldset class="row" disabled=${busy}>
        <${Menu} label="Period" value=${wish.period} options=${OPTIONS} onPick=${set("period")} />
        ${
          wish.period === "Between two times" &&
          html`
          <${TimeField} label="From" value=${wish.since} onText=${set("since")} />
          <${TimeField} label="Until" value=${wish.until} onText=${set("until")} />`
        }
        <button>Write the statement</button>
      </fieldset>
    <//>
    ${busy && html`<p class="waiting" role="status">Adding up the period…</p>`}
    <${Failure} error=${error} title="There is no statement" />
    ${
      result &&
      html`<p class="row" role="status">
      It is ready. <a href=${result.url} target="_blank">Open</a><a href=${result.url} download=${result.file}>Download</a>
    </p>`
    }
  <//>`;
}
