// A list of decisions to open.

import { Empty } from "../core/components.js";
import { html } from "../core/ui.js";
import { clock, partName } from "../core/words.js";

export const QUEUE_LENGTH = 100;

const KINDS = { audit: "Audit", label: "Label", subset: "Subset", reject: "Reject" };

export function Queue({ decisions, current, isCut }) {
  if (!decisions.length) return html`<${Empty}>No part is waiting.<//>`;
  return html`
    <p class="quiet">${isCut ? `The oldest ${decisions.length}` : `${decisions.length} in all, oldest first`}</p>
    <${Links} decisions=${decisions} current=${current} />`;
}

// An audit shows as one whatever its answer, so that the list gives nothing away.
export function Links({ decisions, current, when = clock }) {
  return html`<ul class="queue">${decisions.map((each) => {
    const kind = each.audit ? "audit" : each.decision;
    return html`<li key=${each.id}>
      <a href="#/review/${each.id}" aria-current=${each.id === current ? "true" : null}>
        <span class="grow">${partName(each)}</span>
        <span class="quiet">${when(each.at)}</span>
        <span class="kind"><i class="swatch ${kind}" />${KINDS[kind]}</span>
      </a>
    </li>`;
  })}</ul>`;
}
