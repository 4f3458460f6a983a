// Drafts a policy beside the active one, shows what it would cost, and applies it.

import { get } from "../core/api.js";
import { Card, Empty } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { isCurrent, loadActive } from "../core/revisions.js";
import { useSession } from "../core/session.js";
import { html, useState } from "../core/ui.js";
import { Apply } from "./apply.js";
import { Conflict } from "./conflict.js";
import { useDraft } from "./draft.js";
import { Editor } from "./editor.js";
import { Frontier } from "./frontier.js";
import { newConstraint } from "./kinds.js";
import { Learn } from "./learn.js";
import { DecisionMap } from "./map.js";
import { Preview, useForecast } from "./preview.js";
import { Scheduled, useSchedule } from "./scheduled.js";
import { Settings } from "./settings.js";

async function loadLine() {
  const active = await loadActive();
  const [model, queue] = await Promise.all([get(`models/${active.model}`), get("reviews")]);
  return { active, model, speed: queue.parts_per_hour };
}

export function LimitsPage() {
  const line = useLoad(loadLine, "", 5);
  return html`<${Loaded} state=${line}>${(data) => html`<${Workbench} ...${data} reload=${line.reload} />`}<//>`;
}

function Workbench({ active, model, speed, reload }) {
  const { mayOperate } = useSession();
  const draft = useDraft(active);
  const { policy, setPolicy } = draft;
  const forecast = useForecast(policy, model);
  const [touched, setTouched] = useState(0);
  const schedule = useSchedule();

  const { constraints } = policy;
  const focus = Math.min(touched, constraints.length - 1);
  function change(index, ...replacement) {
    // A model that has no certify rows would refuse the default guarantee.
    const isRefused = policy.guarantee === "certified" && !model.guarantees.includes("certified");
    const guarantee = isRefused ? (model.guarantees[0] ?? "running") : policy.guarantee;
    setPolicy({
      ...policy,
      guarantee,
      constraints: constraints.toSpliced(index, 1, ...replacement),
    });
    setTouched(index);
  }
  function add() {
    const rate = ["error", "review"].find(
      (each) => !constraints.some((used) => used.rate === each),
    );
    const added = newConstraint(rate ?? "confusion", model.classes);
    change(constraints.length, policy.learn ? { ...added, guarantee: "running" } : added);
  }
  function settle() {
    reload();
    schedule.reload();
  }
  const reset =
    draft.isChanged &&
    html`<button onClick=${() => draft.startFrom(active)}>Discard changes</button>`;
  const hasMap = model.features.length === 2 && !model.scores && !model.pictures;

  return html`<div class="columns even workbench">
    <div>
      <${Card} title="Limits" aside=${reset}>
        ${!constraints.length && html`<${Empty}>With no limit, every part gets its likeliest class.<//>`}
        ${constraints.map(
          (constraint, index) => html`
          <${Editor} place=${index + 1} constraint=${constraint} policy=${policy} model=${model} speed=${speed}
            onChange=${(changed) => change(index, changed)} onRemove=${() => change(index)}
            onFocus=${() => setTouched(index)} />`,
        )}
        <p><button onClick=${add}>Add a limit</button></p>
        <${Learn} policy=${policy} model=${model} onChange=${setPolicy} />
        <${Settings} policy=${policy} classes=${model.classes} onChange=${setPolicy} />
      <//>
    </div>
    <div>
      <${Preview} active=${active} policy=${policy} forecast=${forecast} speed=${speed} onChange=${setPolicy} />
      <div class="pair">
        ${
          constraints[focus]?.rate &&
          html`
          <${Frontier} active=${active} policy=${policy} index=${focus} model=${model} forecast=${forecast} />`
        }
        ${hasMap && html`<${DecisionMap} model=${model} forecast=${forecast} />`}
      </div>
    </div>
    <div>
      ${!isCurrent(draft.base.revision, active) && html`<${Conflict} active=${active} draft=${draft} />`}
      ${mayOperate && html`<${Apply} draft=${draft} active=${active} pending=${schedule.pending} onSettled=${settle} />`}
      <${Scheduled} schedule=${schedule} />
    </div>
  </div>`;
}
