// The latest decisions.

import { get } from "../core/api.js";
import { Card, Check, Empty, Ref } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html, useState } from "../core/ui.js";
import { answer, dayAndClock, HOLDS } from "../core/words.js";

export function Feed() {
  const [paused, setPaused] = useState(false);
  const page = useLoad(() => get("decisions", { order: "desc", limit: 8 }), paused, paused ? 0 : 1);
  const pause = html`<${Check} checked=${paused} onCheck=${setPaused}>Pause<//>`;
  return html`<${Card} title="Latest decisions" aside=${pause}>
    <${Loaded} state=${page}>${({ decisions }) =>
      decisions.length
        ? html`<table class="feed">
            <thead><tr><th>Time</th><th>Part</th><th>Answer</th></tr></thead>
            <tbody>${decisions.map((each) => html`<${Row} key=${each.id} decision=${each} />`)}</tbody>
          </table>`
        : html`<${Empty}>No part has been decided yet. They appear here as they arrive.<//>`}
    <//>
  <//>`;
}

// An audit's answer is left out, since its inspector may be looking.
function Row({ decision }) {
  const [kind, words] = decision.audit
    ? ["audit", "Drawn for audit"]
    : [decision.decision, answer(decision)];
  const hold = HOLDS[decision.reason];
  return html`<tr>
    <td class="quiet">${dayAndClock(decision.at)}</td>
    <td><a href="#/review/${decision.id}"><${Ref} part=${decision} /></a></td>
    <td title=${hold && `Held because ${hold}.`}><i class="swatch ${kind}" />${hold && html`<b>Held: </b>`}${words}</td>
  </tr>`;
}
