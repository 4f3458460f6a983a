// A running limit's balance over time, in faults.

import { Chart, titled } from "../charts/chart.js";
import { COLOURS, INK } from "../charts/palette.js";
import { get } from "../core/api.js";
import { Menu } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html, useState } from "../core/ui.js";
import { capitalised, clock, count, moment, SPANS } from "../core/words.js";

// A state has a width and a dash of its own, so that colour alone tells nothing.
const STROKES = {
  normal: { borderColor: COLOURS[0], borderWidth: 2 },
  tightened: { borderColor: COLOURS[4], borderWidth: 3, borderDash: [3, 2] },
  screening: { borderColor: COLOURS[1], borderWidth: 5 },
};
const LEAST_MS = 60_000;
const HALF_DAY_MS = 43_200_000;

export function BudgetChart({ account }) {
  const [seconds, setSeconds] = useState(3600);
  const history = useLoad(() => get("budget/history", { seconds, points: 300 }), seconds, 3);
  const pointsOf = ({ limits }) => limits.find(({ name }) => name === account.name)?.points ?? [];
  return html`<div class="budget">
    <${Menu} label="Budget over the last" value=${seconds} options=${SPANS} onPick=${setSeconds} />
    <${Loaded} state=${history}>${(data) => html`
      <${Balances} account=${account} points=${pointsOf(data)} seconds=${seconds} />`}
    <//>
  </div>`;
}

/** One state's stretches of the line, with a gap after each. A balance stands until the next. */
function stretches(points, state) {
  return points.flatMap((point, index) => {
    if (point.state !== state) return [];
    const next = points[index + 1] ?? point;
    const gap = next.state === state ? [] : [next, { x: next.x, y: null }];
    return [point, { x: next.x, y: point.y }, ...gap];
  });
}

function Balances({ account, points, seconds }) {
  const past = points.map(({ at, balance, state }) => ({ x: Date.parse(at), y: balance, state }));
  const end = Math.max(Date.now(), past.at(-1)?.x ?? 0);
  // A line that has just started fills the chart, in place of an empty past.
  const start = Math.max(end - 1000 * seconds, Math.min(past[0]?.x ?? end, end - LEAST_MS));
  const all = [...past, { x: end, y: account.balance, state: account.state }];
  const floor = [start, end].map((x) => ({ x, y: -account.overdraft }));
  const datasets = [
    ...Object.entries(STROKES).map(([state, stroke]) => ({
      label: capitalised(state),
      data: stretches(all, state),
      ...stroke,
    })),
    { label: "Budget spent", data: floor, borderColor: INK, borderWidth: 1, borderDash: [7, 4] },
  ].map((each) => ({ ...each, showLine: true, radius: 0, hitRadius: 6, backgroundColor: "#0000" }));
  const when = end - start < HALF_DAY_MS ? clock : moment;
  const options = {
    scales: {
      x: {
        min: start,
        max: end,
        grid: { display: false },
        ticks: { callback: (at) => when(at), count: 4, maxRotation: 0 },
      },
      y: {
        ...titled("Balance, in faults"),
        suggestedMin: -1.1 * account.overdraft,
        suggestedMax: account.most_credit,
        ticks: { maxTicksLimit: 7 },
      },
    },
    plugins: {
      legend: { onClick: null, labels: { boxHeight: 0, boxWidth: 26 } },
      tooltip: {
        filter: (_, index) => index === 0,
        callbacks: {
          label: ({ dataset, raw }) =>
            `${dataset.label}: ${count(Math.round(raw.y))}, ${when(raw.x)}`,
        },
      },
    },
  };
  const states = all
    .map(({ state }) => state)
    .filter((state, index, each) => state !== each[index - 1]);
  const label = `The budget of ${account.name} over time. Its latest states: ${states.slice(-6).join(", ")}`;
  return html`<${Chart} type="scatter" data=${{ datasets }} options=${options} label=${label} />`;
}
