// What one limit buys at each of its values, the others staying as they are.

import { Chart, titled } from "../charts/chart.js";
import { COLOURS, INK } from "../charts/palette.js";
import { ask } from "../core/api.js";
import { Card, Empty } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html } from "../core/ui.js";
import { isShare, percent, rate } from "../core/words.js";
import { KINDS, limitsErrors, sliderSteps, subjectOf, withOtherMeanings } from "./kinds.js";

const ERRORS = [0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3];
const WORKLOADS = [0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7];
const TICKS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1];

function valuesFor(constraint, classes) {
  if (!isShare(constraint))
    return sliderSteps(constraint, classes).filter((_, step) => step % 5 === 0);
  return limitsErrors(constraint) ? ERRORS : WORKLOADS;
}

export function Frontier({ active, policy, index, model, forecast }) {
  const constraint = policy.constraints[index];
  const values = valuesFor(constraint, model.classes);
  // Without the limit that varies, so that dragging it asks for no new curve.
  const fixed = {
    ...policy,
    constraints: policy.constraints.with(index, { ...constraint, max: values[0] }),
  };
  async function load() {
    const body = { policy: withOtherMeanings(fixed, model.classes), vary: index, values };
    return { constraint, ...(await ask("constraints/frontier", body, { certify: false })) };
  }
  const curve = useLoad(load, JSON.stringify([fixed, index, model.id]));
  return html`<${Card} title="Frontier">
    <${Loaded} state=${curve} waiting="Tracing the frontier…">${(data) => html`
      <div aria-busy=${!curve.fresh}><${Curve} ...${data} active=${active} draft=${forecast.data} /></div>`}
    <//>
  <//>`;
}

function Curve({ constraint, points, active, draft }) {
  const [price, words] = limitsErrors(constraint)
    ? ["workload", "Parts to a person"]
    : ["error", "Wrong answers"];
  const met = points.filter(({ result }) => result && !result.doubtful);
  if (!met.length)
    return html`<${Empty}>No value of this limit is likely to be met beside the others.<//>`;
  function place(revision) {
    const same = revision?.policy.constraints.find(
      (each) => subjectOf(each) === subjectOf(constraint),
    );
    return same ? [{ x: same.max, y: revision.result[price] }] : [];
  }
  const line = met.map(({ value, result }) => ({ x: value, y: result[price] }));
  const datasets = [
    {
      label: "Draft",
      data: place(draft),
      pointStyle: "rectRot",
      radius: 8,
      backgroundColor: COLOURS[1],
    },
    {
      label: "Active",
      data: place(active),
      radius: 9,
      borderWidth: 2,
      borderColor: INK,
      backgroundColor: "#0000",
    },
    {
      label: "Estimated",
      data: line,
      showLine: true,
      radius: 2,
      borderColor: COLOURS[0],
      backgroundColor: COLOURS[0],
    },
  ].filter(({ data }) => data.length);
  const logarithmic = {
    type: "logarithmic",
    afterBuildTicks(axis) {
      axis.ticks = TICKS.filter((value) => value >= axis.min && value <= axis.max).map((value) => ({
        value,
      }));
    },
  };
  const options = {
    scales: {
      x: {
        ...(isShare(constraint) ? logarithmic : { type: "linear" }),
        ...titled(`Limit: ${KINDS[constraint.rate].words.toLowerCase()}`),
        ticks: { callback: (value) => rate(constraint, value), maxRotation: 0, autoSkipPadding: 8 },
      },
      y: { ...titled(words), min: 0, ticks: { callback: percent, maxTicksLimit: 6 } },
    },
    plugins: {
      legend: { onClick: null, labels: { usePointStyle: true } },
      tooltip: {
        callbacks: { label: ({ raw }) => `${rate(constraint, raw.x)} → ${percent(raw.y)}` },
      },
    },
  };
  const label = `${words} at each limit: ${line.map(({ x, y }) => `${percent(y)} at ${rate(constraint, x)}`).join(", ")}`;
  return html`<${Chart} type="scatter" shape="tall" data=${{ datasets }} options=${options} label=${label} />`;
}
