// Finds decisions by their ref, typed or scanned.

import { get } from "../core/api.js";
import { Failure, useAction } from "../core/loading.js";
import { Card, Empty, Form, TextField } from "../core/components.js";
import { html, useState } from "../core/ui.js";
import { useKeys, useScans } from "./keys.js";
import { Links } from "./queue.js";

const MOST_SHOWN = 20;

const folded = (ref) => ref?.replace(/\s/g, "").toLowerCase();

/** The log finds only an exact ref. Any other spelling is sought among the latest and the waiting parts. */
async function lookUp(typed) {
  const list = async (filter) => (await get("decisions", { order: "desc", limit: MOST_SHOWN, ...filter })).decisions;
  const text = typed.trim();
  for (const ref of new Set([typed, text, text.toUpperCase(), text.toLowerCase()])) {
    const found = await list({ ref });
    if (found.length) return found;
  }
  const near = (await Promise.all([{}, { pending: true }].map((filter) => list({ ...filter, limit: 1000 })))).flat();
  const alike = near.filter(({ ref }) => folded(ref) === folded(text));
  return [...new Map(alike.map((each) => [each.id, each])).values()].slice(0, MOST_SHOWN);
}

export function Search() {
  const [ref, setRef] = useState("");
  const search = useAction();
  const field = () => document.getElementById("ref");
  async function find(text) {
    setRef(text);
    const decisions = await lookUp(text);
    if (decisions.length === 1) {
      location.hash = `#/review/${decisions[0].id}`;
      field().blur(); // So that the next key is a class.
    } else {
      field().focus(); // So that no key goes to the part on show, and the next scan replaces this one.
      field().select();
    }
    return decisions;
  }
  useKeys({ "/": () => field().select() });
  useScans((text) => search.run(() => find(text)));
  return html`<${Card} title="Find a part">
    <${Form} class="row" role="search" onSubmit=${() => search.run(() => find(ref))}>
      <${TextField} id="ref" label="Its ref" type="search" value=${ref} onText=${setRef} required autocomplete="off" />
      <button>Find</button>
    <//>
    ${search.result?.length === 0 && html`<${Empty}>No decision has this ref.<//>`}
    ${search.result?.length > 1 && html`<${Links} decisions=${search.result} />`}
    <${Failure} error=${search.error} title="The search failed" />
  <//>`;
}
