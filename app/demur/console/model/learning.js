// Where the line's learning stands, with a way to pause and resume it.

import { get } from "../core/api.js";
import { Badge, Card, Notice } from "../core/components.js";
import { Loaded, useAction, useLoad, useSettled } from "../core/loading.js";
import { write } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { count, moment, number } from "../core/words.js";
import { allowsLearning, NoRows } from "../limits/learn.js";
import { Refusal } from "../limits/refusal.js";

const STATES = {
  off: ["plain", "Off"],
  waiting: ["good", "On"],
  training: ["good", "Training"],
  failing: ["bad", "Failing"],
  no_trainer: ["bad", "Cannot train"],
};
const RESULTS = {
  applied: "put on the line",
  refused: "kept off the line",
  skipped: "skipped",
  failed: "failed",
};

async function loadLearning() {
  const [learning, active] = await Promise.all([get("learning"), get("constraints")]);
  return { learning, active };
}

/** If `onlyInUse`, there is no card on a line whose model neither learns nor was learned. */
export function Learning({ onlyInUse, onChange }) {
  const state = useLoad(loadLearning, "", 3);
  const learning = state.data?.learning;
  if (onlyInUse && (!learning || (learning.state === "off" && !learning.model))) return null;
  const [tone, words] = STATES[learning?.state] ?? [];
  const reload = () => [state.reload(), onChange()];
  return html`<${Card} title="Learning" aside=${words && html`<${Badge} tone=${tone}>${words}<//>`}>
    <${Loaded} state=${state}>${(data) => html`
      <${Standing} ...${data} />
      <${Latest} ...${data.learning} />
      <${Switch} ...${data} onChange=${reload} />`}
    <//>
  <//>`;
}

function Standing({ learning, active }) {
  const { state, status, new_outcomes: outcomes, needed } = learning;
  if (state === "no_trainer") {
    return html`<${Notice} tone="bad" title="The line is not learning"><p>${status}</p><p>Its limits still hold.</p><//>`;
  }
  if (state === "off" && !learning.can_learn) return html`<p class="quiet"><${NoRows} /></p>`;
  if (state === "off") {
    return html`<p>The model stays as it is. ${
      !allowsLearning(active.policy) &&
      html`
      To have it learn from the inspectors, <a href="#/limits">make the limits running</a>.`
    }</p>`;
  }
  return html`<p>${outcomes >= needed && state === "waiting" ? "A refit is due." : status}</p>
    <progress aria-label="New outcomes towards the next refit" max=${needed} value=${outcomes} />
    <p class="quiet">New outcomes: ${count(outcomes)} of ${count(needed)}. It takes fewer while much is held.</p>`;
}

function Latest({ latest, model }) {
  return html`
    ${latest && html`<p><b>Last refit</b>, ${moment(latest.at)}: ${RESULTS[latest.result]}. ${latest.detail}</p>`}
    ${
      model &&
      html`<p class="quiet">
      The active model learned from ${count(model.outcomes)} inspected parts.
      ${
        model.compared > 0 &&
        ` On ${count(model.compared)} that neither was trained on, its Brier score is
        ${number(model.after)}, against ${number(model.before)} for the one before. Lower is better.`
      }
    </p>`
    }`;
}

function Switch({ learning, active, onChange }) {
  const { mayOperate } = useSession();
  const action = useAction();
  const { policy, revision } = active;
  const isReady =
    useSettled(!action.busy && (policy.learn ? "on" : "off")) &&
    !(action.result?.revision > revision);
  if (!mayOperate || !(policy.learn || (learning.can_learn && allowsLearning(policy)))) return null;
  const verb = policy.learn ? "Pause" : learning.latest ? "Resume" : "Start";
  const body = { ...policy, learn: !policy.learn, note: `${verb} learning.` };
  const flip = () =>
    action.run(() => write("PUT", "constraints", { body, ifRevision: revision }).finally(onChange));
  return html`
    <div class="row">
      <button key=${verb} disabled=${!isReady} onClick=${flip}>${verb} learning</button>
      ${learning.model && html`<a class="quiet grow" href="#/history">Put an earlier model back</a>`}
    </div>
    <${Refusal} error=${action.error} policy=${body} />`;
}
