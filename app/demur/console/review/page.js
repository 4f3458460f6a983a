// The queue of parts that were held back, worked from the keyboard.

import { get, write } from "../core/api.js";
import { Failure, Loaded, useAction, useLoad, useSettled } from "../core/loading.js";
import { Card, Empty, Notice, TextField } from "../core/components.js";
import { useSession } from "../core/session.js";
import { html, useEffect, useState } from "../core/ui.js";
import { answer, partName } from "../core/words.js";
import { useKeys } from "./keys.js";
import { Part } from "./part.js";
import { QUEUE_LENGTH, Queue } from "./queue.js";
import { Search } from "./search.js";

const INSPECTOR = "demur.inspector";

const loadQueue = async () => (await get("decisions", { pending: true, limit: QUEUE_LENGTH })).decisions;

async function loadPart(id) {
  const [decision, found] = await Promise.all([get(`decisions/${id}`), get("outcomes/new-classes")]);
  const order = (await get(`models/${decision.model}`)).classes;
  const added = found.new_classes.map((each) => each.class).filter((name) => !order.includes(name));
  return { ...decision, order, added };
}

// The part is in the address, and so stays put while others work on the queue.
const show = (id) => location.replace(`#/review/${id ?? ""}`);

export function ReviewPage({ argument }) {
  const { mayReview } = useSession();
  const id = /^\d+$/.test(argument) ? Number(argument) : null;
  const queue = useLoad(loadQueue, "", 3);
  const part = useLoad(() => id && loadPart(id), id, 5);
  const [inspector, setInspector] = useState(sessionStorage.getItem(INSPECTOR) ?? "");
  const [answered, setAnswered] = useState([]);
  const recording = useAction();

  const waiting = queue.data?.filter((each) => !answered.includes(each.id));
  useEffect(() => void (!id && waiting?.length && show(waiting[0].id)), [id, waiting?.[0]?.id]);
  useEffect(() => sessionStorage.setItem(INSPECTOR, inspector), [inspector]);
  const later = waiting?.find((each) => each.id > id);
  const earlier = waiting?.findLast((each) => each.id < id);
  useKeys({ ArrowRight: () => later && show(later.id), ArrowLeft: () => earlier && show(earlier.id) });

  const record = (decision, finding) =>
    recording.run(async () => {
      const outcomes = [{ id: decision.id, ...finding, by: inspector.trim() || null }];
      const stored = await write("POST", "outcomes", { body: { outcomes } });
      setAnswered([...answered.slice(-QUEUE_LENGTH), decision.id]);
      show((later ?? waiting?.find((each) => each.id !== decision.id))?.id);
      queue.reload();
      return { decision, outcome: stored.outcomes[0] };
    });
  // A class must never go to a part that is on its way out, or that nobody has had time to see.
  const isReady = useSettled(part.fresh && part.data?.id) && !recording.busy;

  return html`<div class="columns">
    <div>
      ${mayReview && html`<div class="receipt">
        <${Failure} error=${recording.error} title="The class was not recorded" />
        ${recording.result && html`<${Recorded} ...${recording.result} />`}
        ${!recording.error && !recording.result && html`<p class="quiet">Each class that you record is confirmed here.</p>`}
      </div>`}
      ${id
        ? html`<${Loaded} state=${part}>${(decision) => html`
            <${Part} decision=${decision} isReady=${isReady} onFinding=${(finding) => record(decision, finding)} />`}
          <//>`
        : waiting?.length === 0 && html`<${Card} title="Nothing to review">
            <${Empty}>Subsets, rejects and audits come here until their true class is recorded.<//>
          <//>`}
    </div>
    <div>
      <${Search} />
      <${Card} title="Waiting">
        <${Loaded} state=${{ ...queue, data: waiting }}>${(decisions) => html`
          <${Queue} decisions=${decisions} current=${id} isCut=${queue.data.length === QUEUE_LENGTH} />`}
        <//>
        ${mayReview && html`
          <${TextField} label="Inspected by" value=${inspector} onText=${setInspector} maxlength="200"
            onKeyDown=${({ key, target }) => ["Enter", "Escape"].includes(key) && target.blur()} />`}
      <//>
    </div>
  </div>`;
}

function Recorded({ decision, outcome }) {
  return html`<${Notice} tone="good"><p>
    ${partName(decision)} is recorded as <b>${outcome.class}</b>${outcome.new_class && ", a new class"}. The model said: <b>${answer(decision)}</b>.${" "}
    <a href="#/review/${decision.id}">Correct it</a>
  </p><//>`;
}
