// The latest policies that were refused, and the learned models that stayed off the line.

import { get } from "../core/api.js";
import { Card, Empty } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { isLearned } from "../core/revisions.js";
import { html } from "../core/ui.js";
import { by, moment } from "../core/words.js";
import { Reason } from "../limits/refusal.js";
import { Earlier } from "./learned.js";

const SHOWN = 10;

/** Each has `first`, the id at which its run began. One more is loaded to tell that of the oldest. */
async function loadLatest() {
  const { refusals } = await get("constraints/refusals", {
    order: "desc",
    condensed: true,
    limit: SHOWN + 1,
  });
  const withFirst = async (each, index) => ({
    ...each,
    first: await firstOf(each, refusals[index + 1]?.id ?? 0),
  });
  return Promise.all(refusals.slice(0, SHOWN).map(withFirst));
}

/** The id after `after` may be one that a restore has skipped. */
async function firstOf({ id }, after) {
  return id === after + 1
    ? id
    : (await get("constraints/refusals", { after, limit: 1 })).refusals[0].id;
}

export function Refusals() {
  return html`<${Card} title="Refused changes">
    <${Loaded} state=${useLoad(loadLatest, "", 10)}>${(all) =>
      all.length
        ? all.map(
            (each) => html`<article class="entry" key=${each.first}>
            ${refused(each)}
            ${
              each.first < each.id &&
              html`<${Earlier} path="constraints/refusals" member="refusals"
              first=${each.first} last=${each.id - 1} words="Other models that stayed off the line">${refused}<//>`
            }
          </article>`,
          )
        : html`<${Empty}>No change has been refused.<//>`}
    <//>
  <//>`;
}

function refused(record) {
  const { at, author, policy, refusal } = record;
  return html`
    <p class="quiet">${isLearned(record) ? "Learned on the line" : `Asked for${by(author)}`}, ${moment(at)}</p>
    <${Reason} refusal=${refusal} policy=${policy} />`;
}
