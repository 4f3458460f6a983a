// A Chart.js chart as a component.

import { html, useEffect, useRef } from "../core/ui.js";

const { Chart: Drawing } = globalThis;

Object.assign(Drawing.defaults, { animation: false, maintainAspectRatio: false, color: "#4a5666" });
Drawing.defaults.borderColor = "#e6eaef";
Drawing.defaults.font.family = getComputedStyle(document.body).fontFamily;
Drawing.defaults.plugins.legend.position = "bottom";
Object.assign(Drawing.defaults.plugins.legend.labels, { boxHeight: 9, padding: 14 });

/** `label` says to a screen reader what the picture shows. `type` and `plugins` cannot change. */
export function Chart({ label, type, data, options, plugins, shape = "" }) {
  const canvas = useRef(null);
  const drawing = useRef(null);
  useEffect(() => {
    if (drawing.current) Object.assign(drawing.current, { data, options }).update();
    else drawing.current = new Drawing(canvas.current, { type, data, options, plugins });
  }, [data, options]);
  useEffect(() => () => drawing.current?.destroy(), []);
  return html`<div class="chart ${shape}"><canvas ref=${canvas} role="img" aria-label=${label} /></div>`;
}

export const titled = (text) => ({ title: { display: true, text } });
