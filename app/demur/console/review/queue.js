// A list of decisions to open.

import { Empty, Ref } from "../core/components.js";
import { html } from "../core/ui.js";
import { dayAndClock } from "../core/words.js";

export const QUEUE_LENGTH = 100;

const KINDS = { audit: "Audit", label: "Label", subset: "Subset", reject: "Reject" };

export function Queue({ decisions, waiting, claims, current, holder }) {
  if (!decisions.length) return html`<${Empty}>No part is waiting.<//>`;
  const taken = new Map(
    claims.filter(({ by }) => by !== holder).map(({ decision, by }) => [decision, by]),
  );
  return html`
    <p class="quiet">Audits first, and then the oldest.${waiting > decisions.length && ` These are the first ${decisions.length}.`}</p>
    <${Links} decisions=${decisions} current=${current} taken=${taken} />`;
}

// An audit shows as one whatever its answer, so that the list gives nothing away.
export function Links({ decisions, current, taken }) {
  return html`<ul class="queue">${decisions.map((each) => {
    const kind = each.audit ? "audit" : each.decision;
    return html`<li key=${each.id}>
      <a href="#/review/${each.id}" aria-current=${each.id === current ? "true" : null}>
        <span class="grow"><${Ref} part=${each} /></span>
        <span class="quiet">${taken?.has(each.id) ? `With ${taken.get(each.id)}` : dayAndClock(each.at)}</span>
        <span class="kind"><i class="swatch ${kind}" />${kind === "label" && each.hold ? "Held" : KINDS[kind]}</span>
      </a>
    </li>`;
  })}</ul>`;
}
