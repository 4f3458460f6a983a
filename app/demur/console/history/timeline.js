// The limits that are shares, as steps in time.

import { Chart } from "../charts/chart.js";
import { COLOURS } from "../charts/palette.js";
import { Card, Empty } from "../core/components.js";
import { html } from "../core/ui.js";
import { dayAndClock, isShare, moment, percent } from "../core/words.js";
import { limitName } from "../limits/names.js";

const MARKS = ["circle", "rect", "triangle", "rectRot", "crossRot", "star"];
const DASHES = [[], [7, 4], [2, 3]];
const HOUR_MS = 3_600_000;

export function Timeline({ revisions }) {
  const latestFirst = revisions
    .toReversed()
    .flatMap(({ policy }) => policy.constraints.filter(isShare));
  const names = [...new Set(latestFirst.map((each) => limitName(each)))];
  return html`<${Card} title="Limits over time">
    ${
      names.length
        ? html`<${Steps} revisions=${revisions} names=${names.slice(0, MARKS.length)} />`
        : html`<${Empty}>No limit has been set on a share of the parts.<//>`
    }
    ${names.length > MARKS.length && html`<p class="quiet">${MARKS.length} of ${names.length} limits are drawn.</p>`}
  <//>`;
}

function Steps({ revisions, names }) {
  const start = Date.parse(revisions[0].at);
  const end = Math.max(Date.now(), Date.parse(revisions.at(-1).at) + 1000);
  const datasets = names.map((name, index) => {
    const limits = revisions.map(({ at, policy }) => ({
      x: Date.parse(at),
      y: policy.constraints.find((each) => limitName(each) === name && isShare(each))?.max ?? null,
    }));
    // Each limit lasts until the next revision, even one that removes it.
    const data = limits.flatMap((point, at) => [
      point,
      { x: limits[at + 1]?.x ?? end, y: point.y },
    ]);
    return {
      label: name,
      data,
      showLine: true,
      borderWidth: 2,
      borderColor: COLOURS[index],
      backgroundColor: COLOURS[index],
      borderDash: DASHES[index % DASHES.length],
      pointStyle: MARKS[index],
      radius: ({ dataIndex }) => (dataIndex % 2 ? 0 : 5),
      clip: false,
    };
  });
  const when = end - start < 12 * HOUR_MS ? dayAndClock : moment;
  const options = {
    scales: {
      x: { min: start, max: end, ticks: { callback: (at) => when(at), count: 3, maxRotation: 0 } },
      y: { min: 0, grace: "10%", ticks: { callback: percent, maxTicksLimit: 6 } },
    },
    plugins: {
      legend: { onClick: null, labels: { usePointStyle: true } },
      tooltip: {
        callbacks: {
          label: ({ dataset, raw }) => `${dataset.label}: ${percent(raw.y)}, ${when(raw.x)}`,
        },
      },
    },
  };
  return html`<${Chart} type="scatter" data=${{ datasets }} options=${options} label="Each limit over time" />`;
}
