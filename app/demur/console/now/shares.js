// The shares of labels, subsets and rejects over time.

import { Chart } from "../charts/chart.js";
import { FILLS } from "../charts/palette.js";
import { get } from "../core/api.js";
import { Card, Empty, Menu } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html, useState } from "../core/ui.js";
import { clock, count, moment, percent, SPANS } from "../core/words.js";

const KINDS = { label: "Labels", subset: "Subsets", reject: "Rejects" };

const total = (period) => period.label + period.subset + period.reject;
const sum = (values) => values.reduce((one, other) => one + other, 0);

export function Shares() {
  const [seconds, setSeconds] = useState(600);
  const counts = useLoad(() => get("monitor/counts", { seconds, points: 60 }), seconds, 3);
  const menu = html`<${Menu} label="The last" value=${seconds} options=${SPANS} onPick=${setSeconds} />`;
  return html`<${Card} title="Answers" aside=${menu}>
    <${Loaded} state=${counts}>${(data) => html`<${Periods} ...${data} />`}<//>
  <//>`;
}

function Periods({ periods, step }) {
  const parts = sum(periods.map(total));
  if (!parts) return html`<${Empty}>No part was decided in this time.<//>`;
  // A line that has just started gets wider bars, in place of an empty past.
  const shown = periods.slice(Math.min(periods.findIndex(total), periods.length - 12));
  const data = {
    labels: shown.map(({ at }) => (step < 600 ? clock(at) : moment(at))),
    datasets: ["reject", "subset", "label"].map((kind) => ({
      label: KINDS[kind],
      data: shown.map((period) => (total(period) ? period[kind] / total(period) : null)),
      backgroundColor: FILLS[kind],
      categoryPercentage: 0.98,
    })),
  };
  const options = {
    interaction: { mode: "index", intersect: false },
    scales: {
      x: { stacked: true, grid: { display: false }, ticks: { maxTicksLimit: 5, maxRotation: 0 } },
      y: { stacked: true, max: 1, ticks: { callback: percent, stepSize: 0.25 } },
    },
    plugins: {
      legend: { reverse: true, onClick: null },
      tooltip: { callbacks: { label: ({ dataset, raw }) => `${dataset.label}: ${percent(raw)}` } },
    },
  };
  return html`
    <dl class="tiles">
      <div><dt>Parts</dt><dd>${count(parts)}</dd></div>
      ${Object.entries(KINDS).map(
        ([kind, words]) => html`
        <div><dt>${words}</dt><dd>${percent(sum(periods.map((period) => period[kind])) / parts)}</dd></div>`,
      )}
    </dl>
    <${Chart} type="bar" data=${data} options=${options} label="The share of each kind of answer over time" />`;
}
