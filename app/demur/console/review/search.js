// Finds decisions by their ref, typed or scanned.

import { get } from "../core/api.js";
import { Card, Empty, Form, TextField } from "../core/components.js";
import { Failure } from "../core/loading.js";
import { html, useRef, useState } from "../core/ui.js";
import { useKeys } from "./keys.js";
import { Links } from "./queue.js";

const MOST_SHOWN = 20;

const folded = (ref) => ref?.replace(/\s/g, "").toLowerCase();
const list = async (filter) =>
  (await get("decisions", { order: "desc", limit: MOST_SHOWN, ...filter })).decisions;
const field = () => document.getElementById("ref");

/** Of a part that was decided several times, the decision that waits. */
async function named(typed) {
  const text = typed.trim();
  const refs = [...new Set([typed, text, text.toUpperCase(), text.toLowerCase()])].filter(Boolean);
  const found =
    (await Promise.all(refs.map((ref) => list({ ref })))).find((each) => each.length) ?? [];
  const waiting = found.length > 1 ? await list({ ref: found[0].ref, pending: true }) : [];
  return waiting.length === 1 ? waiting : found;
}

export const isRef = (text) =>
  named(text).then(
    (found) => found.length > 0,
    () => false,
  );

/** The log finds only an exact ref. Any other spelling is sought among the latest and the waiting parts. */
async function lookUp(text) {
  const found = await named(text);
  if (found.length) return found;
  const near = (
    await Promise.all([{}, { pending: true }].map((filter) => list({ ...filter, limit: 1000 })))
  ).flat();
  const alike = near.filter(({ ref }) => folded(ref) === folded(text));
  return [...new Map(alike.map((each) => [each.id, each])).values()].slice(0, MOST_SHOWN);
}

/**
 * `sought` is the latest search, until it has led to one part or is dropped. Meanwhile the part in the
 * inspector's hand is not the one on show.
 */
export function useSearch(onFound) {
  const [text, setText] = useState("");
  const [sought, setSought] = useState(null);
  const latest = useRef();
  function drop() {
    latest.current = null;
    setSought(null);
    field()?.blur(); // So that the next key is a class.
  }
  async function find(ref) {
    const search = { ref };
    latest.current = search;
    setText(ref);
    setSought(search);
    const { found, error } = await lookUp(ref).then(
      (found) => ({ found }),
      (error) => ({ error }),
    );
    if (latest.current !== search || !field()) return;
    if (found?.length === 1) {
      onFound(found[0].id);
      return drop();
    }
    setSought({ ref, found, error });
    if (document.activeElement === field()) field().select(); // So that the next scan replaces this one.
  }
  return { text, setText, sought, find, drop };
}

export function Search({ search: { text, setText, sought, find, drop } }) {
  useKeys({ "/": () => field().select(), Escape: drop });
  const entered = useRef();
  function enter({ target }) {
    entered.current = target.value;
    target.select(); // So that a scan replaces the last one.
  }
  function finish({ key, target: { value } }) {
    if (key === "Escape") drop();
    if (key === "Tab" && value && value !== entered.current) find(value); // A scanner may end in Tab.
  }
  return html`<${Card} title="Find a part">
    <${Form} class="row" role="search" onSubmit=${() => find(text)}>
      <${TextField} id="ref" label="Its ref" type="search" value=${text} onText=${setText} required autocomplete="off"
        onFocus=${enter} onKeyDown=${finish} />
      <button>Find</button>
    <//>
    ${sought?.found?.length === 0 && html`<${Empty}>No decision has this ref.<//>`}
    ${sought?.found?.length > 1 && html`<${Links} decisions=${sought.found} />`}
    <${Failure} error=${sought?.error} title="The search failed" />
  <//>`;
}
