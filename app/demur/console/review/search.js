// Finds decisions by their ref.

import { get } from "../core/api.js";
import { Failure, useAction } from "../core/loading.js";
import { Card, Empty, Form, TextField } from "../core/components.js";
import { html, useState } from "../core/ui.js";
import { moment } from "../core/words.js";
import { useKeys } from "./keys.js";
import { Links } from "./queue.js";

export function Search() {
  const [ref, setRef] = useState("");
  const search = useAction();
  const field = () => document.getElementById("ref");
  useKeys({ "/": () => field().select() });
  async function find() {
    const { decisions } = await get("decisions", { ref, order: "desc", limit: 20 });
    if (decisions.length === 1) {
      location.hash = `#/review/${decisions[0].id}`;
      field().blur(); // So that the next key is a class.
    }
    return decisions;
  }
  return html`<${Card} title="Find a part">
    <${Form} class="row" role="search" onSubmit=${() => search.run(find)}>
      <${TextField} id="ref" label="Its ref" type="search" value=${ref} onText=${setRef} required />
      <button>Find</button>
    <//>
    ${search.result?.length === 0 && html`<${Empty}>No decision has exactly this ref.<//>`}
    ${search.result?.length > 1 && html`<${Links} decisions=${search.result} when=${moment} />`}
    <${Failure} error=${search.error} title="The search failed" />
  <//>`;
}
