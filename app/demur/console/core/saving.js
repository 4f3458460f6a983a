// Writes. One whose answer is lost is sent again under the same key, which gives its true result.

import { Problem, READ_MS, send, WORK_MS } from "./api.js";
import { Notice } from "./components.js";
import { html, useEffect, useState } from "./ui.js";

const PAUSES_MS = [300, 1000, 3000];
const SLOW_MS = 700; // A quicker save needs no word.
const MOST_FAULTS = 3;
const UNKNOWN = "It is not known whether this was saved. Look at the line before you try again.";

const saves = new Set();
const unsaved = new Set(); // Failures whose page is no longer there to show them.
let announce = () => {};
let clickHasWritten = false;

// The second click of a double click may land on the same button, or on one that has taken its place.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2) clickHasWritten = false;
    if (!clickHasWritten) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

addEventListener(
  "beforeunload",
  (event) => [...saves].some(({ slow }) => !slow) && event.preventDefault(),
);

const pageOnShow = () => location.hash.split("/")[1];

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * It keeps asking until the service answers, or the person stops it. A `slow` one shows its own
 * progress. `what` names it, should it fail after its page has gone.
 */
export async function write(
  method,
  path,
  { body, ifRevision, key = newKey(), slow, what = "Your last change" } = {},
) {
  clickHasWritten = true;
  const page = pageOnShow();
  const headers = { "Idempotency-Key": key };
  if (ifRevision) headers["If-Match"] = `"${ifRevision}"`;
  const save = { state: null, slow, stopper: new AbortController() };
  function show(state) {
    save.state = state;
    announce();
  }
  const timer = setTimeout(() => !slow && show(save.state ?? "saving"), SLOW_MS);
  saves.add(save);
  try {
    for (
      let attempt = 0, faults = 0;
      !save.stopper.signal.aborted && faults < MOST_FAULTS;
      attempt++
    ) {
      const signal = AbortSignal.any([
        save.stopper.signal,
        AbortSignal.timeout(slow ? WORK_MS : READ_MS),
      ]);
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
  } catch (problem) {
    const fate =
      save.state === "checking" && (problem.status === 401 || problem.code === "unknown")
        ? "may not have been"
        : "was not";
    if (problem.status === 401 || (page !== pageOnShow() && !slow))
      unsaved.add({ title: `${what} ${fate} saved`, problem });
    throw problem;
  } finally {
    clearTimeout(timer);
    saves.delete(save);
    announce();
  }
}

/** It floats over the page, so that nothing moves under the pointer. */
export function Saves() {
  const [, redraw] = useState();
  useEffect(() => {
    announce = () => redraw({});
  }, []);
  const lost = [...saves].filter(({ state }) => state === "checking");
  function stop() {
    for (const { stopper } of lost) stopper.abort();
  }
  return html`<div class="saves">
    ${[...unsaved].map(
      (each) => html`<${Notice} tone="bad" title=${each.title}>
      <p>${each.problem.message}</p><button onClick=${() => announce(unsaved.delete(each))}>Close</button>
    <//>`,
    )}
    ${
      [...saves].some(({ state }) => state) &&
      html`<${Notice} tone=${lost.length ? "unsure" : "plain"}>
      <p>${lost.length ? "No answer yet. Checking whether it was saved…" : "Saving…"}</p>
      ${lost.length > 0 && html`<button onClick=${stop}>Stop checking</button>`}
    <//>`
    }
  </div>`;
}
