// Writes. One whose answer is lost is sent again under the same key, which gives its true result.

import { Problem, READ_MS, WORK_MS, send } from "./api.js";
import { Notice } from "./components.js";
import { html, useEffect, useState } from "./ui.js";

const PAUSES_MS = [300, 1000, 3000];
const SLOW_MS = 700; // A quicker save needs no word.
const MOST_FAULTS = 3;
const UNKNOWN = "It is not known whether this was saved. Look at the line before you try again.";

const saves = new Set();
let announce = () => {};

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** It keeps asking until the service answers, or the person stops it. A `slow` one shows its own progress. */
export async function write(method, path, { body, ifRevision, key = newKey(), slow } = {}) {
  const headers = { "Idempotency-Key": key };
  if (ifRevision) headers["If-Match"] = `"${ifRevision}"`;
  const save = { state: null, stopper: new AbortController() };
  const show = (state) => announce((save.state = state));
  const timer = setTimeout(() => !slow && show(save.state ?? "saving"), SLOW_MS);
  saves.add(save);
  try {
    for (let attempt = 0, faults = 0; !save.stopper.signal.aborted && faults < MOST_FAULTS; attempt++) {
      const signal = AbortSignal.any([save.stopper.signal, AbortSignal.timeout(slow ? WORK_MS : READ_MS)]);
      try {
        return await send(method, path, { body, headers, signal });
      } catch (problem) {
        if (problem.status < 500) throw problem;
        if (problem.status === 500 || (slow && problem.code === "overloaded")) faults++;
        show("checking");
        await new Promise((resume) => setTimeout(resume, PAUSES_MS[attempt] ?? PAUSES_MS.at(-1)));
      }
    }
    throw new Problem({ code: "unknown", detail: UNKNOWN });
  } finally {
    clearTimeout(timer);
    saves.delete(save);
    announce();
  }
}

/** It floats over the page, so that nothing moves under the pointer. */
export function Saves() {
  const [, redraw] = useState();
  useEffect(() => void (announce = () => redraw({})), []);
  const lost = [...saves].filter(({ state }) => state === "checking");
  if (![...saves].some(({ state }) => state)) return null;
  return html`<div class="saves"><${Notice} tone=${lost.length ? "unsure" : "plain"}>
    <p>${lost.length ? "No answer yet. Checking whether it was saved…" : "Saving…"}</p>
    ${lost.length > 0 && html`<button onClick=${() => lost.forEach(({ stopper }) => stopper.abort())}>Stop checking</button>`}
  <//></div>`;
}
