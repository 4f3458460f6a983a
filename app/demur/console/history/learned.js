// What learning has added in a row, as one entry that opens.

import { get } from "../core/api.js";
import { Badge, Warnings } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html, useState } from "../core/ui.js";
import { count, moment, percent } from "../core/words.js";
import { inFormWords } from "../limits/names.js";
import { PutBack } from "./put_back.js";

const PAGE = 10;

/** The revisions after `before` up to `revision`, which all have its policy. */
export function Learned({ revision, before, active, onChange }) {
  const [first, last] = [before.revision + 1, revision.revision];
  const title = first === last ? `Revision ${last}` : `Revisions ${first} to ${last}`;
  const models =
    first === last ? "A model learned" : `${count(last - first + 1)} models learned, the last`;
  const entry = (each) =>
    html`<${LearnedModel} key=${each.revision} revision=${each} active=${active} onChange=${onChange} />`;
  return html`<article class="entry" aria-label=${title}>
    <div class="row">
      <h3>${title}</h3>
      <span class="quiet grow">${models} on the line, ${moment(revision.at)}</span>
      ${last === active.revision && html`<${Badge} tone="good">Active<//>`}
    </div>
    <p class="quiet">The limits are those of revision ${before.revision}.</p>
    ${entry(revision)}
    ${
      first < last &&
      html`<${Earlier} path="constraints/history" member="revisions" first=${first} last=${last - 1}
      words="The earlier models">${entry}<//>`
    }
  </article>`;
}

function LearnedModel({ revision, active, onChange }) {
  const { revision: number, at, model, result } = revision;
  return html`<div class="learned" role="group" aria-label="Model of revision ${number}">
    <div class="row">
      <span class="grow">
        Model ${model} <span class="quiet">Revision ${number}, ${moment(at)}. ${percent(result.workload)} of parts go to a person.</span>
      </span>
      <${PutBack} model=${model} active=${active} onChange=${onChange} />
    </div>
    <${Warnings} warnings=${result.warnings.filter(isNews).map((each) => inFormWords(each, revision))} />
  </div>`;
}

// Its other warnings are about the policy, and would be the same for every model.
const isNews = (warning) => /^(The model has learned|This model cannot keep)/.test(warning);

/** The records numbered `first` to `last`, newest first, loaded once it is opened. Its child shows one. */
export function Earlier({ words, ...run }) {
  const [isOpen, setOpen] = useState(false);
  return html`<details onToggle=${({ target }) => setOpen(target.open)}>
    <summary>${words} (${count(run.last - run.first + 1)})</summary>
    ${isOpen && html`<${Pages} ...${run} />`}
  </details>`;
}

function Pages({ path, member, first, last, children }) {
  const [from, setFrom] = useState(Math.max(first, last - PAGE + 1));
  const load = async () => {
    const records = [];
    for (let after = last + 1; after > from; after -= 1000) {
      records.push(
        ...(await get(path, { order: "desc", after, limit: Math.min(1000, after - from) }))[member],
      );
    }
    return records;
  };
  return html`<${Loaded} state=${useLoad(load, `${from} ${last}`)}>${(records) => records.map(children)}<//>
    ${from > first && html`<button onClick=${() => setFrom(Math.max(first, from - 5 * PAGE))}>Show more</button>`}`;
}
