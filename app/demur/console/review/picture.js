// A part's picture, with zoom and pan, its heat map, and pictures of the likely classes.

import { get, getPicture } from "../core/api.js";
import { Check } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html, useEffect, useRef, useState } from "../core/ui.js";

const KEPT = 4;
const MOST_ZOOM = 16;
const WHOLE = { zoom: 1, x: 0, y: 0 };

const fetched = new Map();

function load(id) {
  if (!fetched.has(id)) {
    fetched.set(id, getPicture(`decisions/${id}/image/view`));
    fetched.get(id).catch(() => fetched.delete(id));
    for (const old of [...fetched.keys()].slice(0, -KEPT)) {
      fetched.get(old).then(URL.revokeObjectURL, () => {});
      fetched.delete(old);
    }
  }
  return fetched.get(id);
}

export const fetchAhead = (id) =>
  get(`decisions/${id}`)
    .then(({ image }) => image && load(id))
    .catch(() => {});

/** Whether the part's picture, if it has one, has come or is known to be missing. */
export function usePicture(part) {
  const id = part?.image && part.id;
  return useLoad(() => id && load(id).catch(() => {}), id).fresh || !id;
}

export function Picture({ id, heat }) {
  const [isHeated, setHeated] = useState(true);
  const picture = useLoad(() => load(id), id);
  return html`<${Loaded} state=${picture.fresh ? picture : {}} waiting="Loading the picture…">${(
    url,
  ) => html`
    <${Viewer} key=${id} url=${url} heat=${isHeated && heat}>
      ${heat && html`<${Check} checked=${isHeated} onCheck=${setHeated}>Mark what is unusual<//>`}
    <//>`}
  <//>`;
}

function Viewer({ url, heat, children }) {
  const [view, setView] = useState(WHOLE);
  const frame = useRef();
  const pointers = useRef(new Map()).current;
  /** Zoom by `factor` about a point of the screen, and shift by `dx` and `dy`. */
  function move(factor, { clientX, clientY } = {}, dx = 0, dy = 0) {
    const { left, top, width, height } = frame.current.getBoundingClientRect();
    const [px, py] =
      clientX === undefined ? [0, 0] : [clientX - left - width / 2, clientY - top - height / 2];
    setView(({ zoom, x, y }) => {
      const next = Math.min(MOST_ZOOM, Math.max(1, zoom * factor));
      const within = (value, side) => Math.max(-side, Math.min(side, value));
      const [sx, sy] = [width, height].map((side) => (side * (next - 1)) / 2);
      return {
        zoom: next,
        x: within(px + ((x - px) * next) / zoom + dx, sx),
        y: within(py + ((y - py) * next) / zoom + dy, sy),
      };
    });
  }
  function drag(event) {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const [other] = [...pointers.values()].filter((each) => each !== before);
    const apart = (one) =>
      Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;
    pointers.set(event.pointerId, event);
    if (other) move(apart(event) / apart(before), other);
    else move(1, event, event.clientX - before.clientX, event.clientY - before.clientY);
  }
  function grab(event) {
    pointers.set(event.pointerId, event);
    frame.current.setPointerCapture(event.pointerId);
  }
  const release = ({ pointerId }) => pointers.delete(pointerId);
  function wheel(event) {
    event.preventDefault();
    move(event.deltaY < 0 ? 1.25 : 0.8, event);
  }
  return html`<div>
    <div class=${view.zoom > 1 ? "viewer zoomed" : "viewer"} ref=${frame} onWheel=${wheel} onPointerDown=${grab} onPointerMove=${drag}
      onPointerUp=${release} onPointerCancel=${release} onDblClick=${(event) => (view.zoom > 1 ? setView(WHOLE) : move(3, event))}>
      <div style=${{ transform: `translate(${view.x}px, ${view.y}px) scale(${view.zoom})` }}>
        <img src=${url} alt="The part" draggable=${false}
          onLoad=${({ target }) => target.parentNode.style.setProperty("--shape", target.naturalWidth / target.naturalHeight)} />
        ${heat && html`<${Heat} heat=${heat} />`}
      </div>
    </div>
    <div class="row">
      <button aria-label="Zoom in" onClick=${() => move(1.6)}>+</button>
      <button aria-label="Zoom out" onClick=${() => move(1 / 1.6)}>−</button>
      <button onClick=${() => setView(WHOLE)}>Whole picture</button>
      ${children}
    </div>
  </div>`;
}

/** One pixel for each patch, which the browser smooths as it stretches them. */
function Heat({ heat }) {
  const canvas = useRef();
  useEffect(() => {
    const pixels = Uint8ClampedArray.from(heat.flat().flatMap((odd) => [255, 70, 0, 150 * odd]));
    canvas.current.getContext("2d").putImageData(new ImageData(pixels, heat[0].length), 0, 0);
  }, []);
  return html`<canvas ref=${canvas} width=${heat[0].length} height=${heat.length} role="img" aria-label="Heat map" />`;
}

export function References({ id, classes }) {
  const { data } = useLoad(() => get("reviews/references"), "", 60);
  const shown = classes.map((name) => [
    name,
    (Object.hasOwn(data?.references ?? {}, name) ? data.references[name] : []).filter(
      ({ decision }) => decision !== id,
    ),
  ]);
  return html`<div class="references">${shown
    .filter(([, pictures]) => pictures.length)
    .map(
      ([name, pictures]) => html`
    <figure><figcaption>${name}</figcaption>${pictures.map(({ image }) => html`<img src=${image} alt="A part of the class ${name}" />`)}</figure>`,
    )}
  </div>`;
}
