// The draft's answer at each pair of values of a model's two features.

import { Chart, titled } from "../charts/chart.js";
import { ask } from "../core/api.js";
import { Card, Empty } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html } from "../core/ui.js";
import { paintRegions } from "./regions.js";

const PLUGINS = [
  {
    id: "regions",
    descriptors: { _scriptable: false }, // Or Chart.js would call `paint` to get an option's value.
    beforeDatasetsDraw: (chart, _event, { paint }) => paint(chart),
  },
];

export function DecisionMap({ model, forecast }) {
  // It follows the forecast, so that a policy which was refused is not solved again.
  const policy = forecast.data?.asked;
  const map = useLoad(
    () => (policy ? ask("constraints/map", policy) : null),
    JSON.stringify([policy, model.id]),
  );
  return html`<${Card} title="Decision map">
    ${
      forecast.error
        ? html`<${Empty}>These limits have no rule to draw.<//>`
        : html`<${Loaded} state=${map} waiting="Drawing the map…">
          ${(data) => html`<${Plane} map=${data} classes=${model.classes} />`}
        <//>`
    }
  <//>`;
}

function Plane({ map, classes }) {
  const [x, y] = map.axes.map(({ name, min, max, categories }) => ({
    ...titled(name),
    min,
    max,
    grid: { display: false },
    ticks: {
      includeBounds: false,
      maxTicksLimit: Math.max(6, categories.length + 2),
      ...(categories.length && { stepSize: 1, callback: (code) => categories[code] }),
    },
  }));
  const regions = { paint: ({ ctx, chartArea }) => paintRegions(ctx, chartArea, map, classes) };
  return html`
    <${Chart} type="scatter" shape="square" data=${{ datasets: [] }} plugins=${PLUGINS}
      options=${{ scales: { x, y }, events: [], plugins: { legend: { display: false }, regions } }}
      label="The answer at each pair of values of ${map.axes[0].name} and ${map.axes[1].name}" />
    ${
      map.context &&
      html`<p class="quiet">For ${Object.entries(map.context)
        .map((each) => each.join(" "))
        .join(", ")}.</p>`
    }
    <p class="legend quiet">
      <span><i class="swatch subset" />Subset</span>
      <span><i class="swatch reject" />Reject</span>
      <span><i class="swatch novel" />Unlike any seen</span>
    </p>`;
}
