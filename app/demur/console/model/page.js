// The active model: what it is, its recalibration, its shadow, and its report.

import { get } from "../core/api.js";
import { Card, Warnings } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { count } from "../core/words.js";
import { inFormWords } from "../limits/names.js";
import { Learning } from "./learning.js";
import { Recalibration } from "./recalibration.js";
import { Report } from "./report.js";
import { Shadow } from "./shadow.js";

async function loadLine() {
  const revision = await get("constraints");
  return { revision, model: await get(`models/${revision.model}`) };
}

export function ModelPage() {
  const { mayOperate } = useSession();
  const active = useLoad(loadLine, "", 5);
  return html`<${Loaded} state=${active}>${({ model, revision }) => html`
    <div class=${mayOperate ? "columns even" : null}>
      <div><${Facts} model=${model} /><${Learning} onChange=${active.reload} /></div>
      ${mayOperate && html`<div><${Recalibration} model=${model} onChange=${active.reload} /></div>`}
    </div>
    <${Shadow} onChange=${active.reload} />
    <${Report} revision=${revision} />`}
  <//>`;
}

function Facts({ model }) {
  const { classes, features, split, recalibration } = model;
  const rows = { "Tune rows": split.tune, "Certify rows": split.certify };
  const sizes = { Classes: classes.length, Features: features.length, Folds: model.folds, ...rows };
  if (!split.tune) sizes["Rows in folds"] = split.train;
  return html`<${Card} title="Model ${model.id}">
    <dl class="tiles">
      ${Object.entries(sizes)
        .filter(([, size]) => size)
        .map(([words, size]) => html`<div><dt>${words}</dt><dd>${count(size)}</dd></div>`)}
    </dl>
    <p class="quiet">
      ${
        recalibration
          ? `Recalibrated from ${recalibration.ancestors.at(-1)}, on the audits among decisions ${count(recalibration.first_decision)} to ${count(recalibration.last_decision)}.`
          : model.learning
            ? `Learned on the line, after the model ${model.learning.parent}.`
            : `Fitted to the column “${model.target}”, with demur ${model.version}.`
      }
    </p>
    ${model.pictures && html`<p class="quiet">It looks at pictures, with ${model.pictures.encoder} at ${model.pictures.size} pixels.</p>`}
    <${Warnings} warnings=${model.warnings.map((each) => inFormWords(each))} />
  <//>`;
}
