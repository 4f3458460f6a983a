// The queue of parts that were held back, worked by several inspectors at once.

import { get } from "../core/api.js";
import { write } from "../core/saving.js";
import { Loaded, useAction, useLoad, useSettled } from "../core/loading.js";
import { Card, Empty, TextField } from "../core/components.js";
import { useSession } from "../core/session.js";
import { html, useEffect, useRef, useState } from "../core/ui.js";
import { QueueTiles } from "../now/backlog.js";
import { Agreement } from "./agreement.js";
import { useInspector } from "./claims.js";
import { Classes, leave } from "./classes.js";
import { isAttended, useKeys } from "./keys.js";
import { Part } from "./part.js";
import { fetchAhead } from "./picture.js";
import { QUEUE_LENGTH, Queue } from "./queue.js";
import { Receipt } from "./receipt.js";
import { Search } from "./search.js";

/** In the order in which parts are handed out: audits first. */
async function loadQueue() {
  const lists = [true, false].map((audit) => get("decisions", { pending: true, audit, limit: QUEUE_LENGTH }));
  const [standing, ...pages] = await Promise.all([get("reviews"), ...lists]);
  return { ...standing, decisions: pages.flatMap(({ decisions }) => decisions).slice(0, QUEUE_LENGTH) };
}

async function loadPart(id, { holder, claim }, mayClaim) {
  const [decision, found, queue] = await Promise.all([get(`decisions/${id}`), get("outcomes/new-classes"), get("reviews")]);
  const model = await get(`models/${decision.model}`);
  const added = found.new_classes.map((each) => each.class).filter((name) => !model.classes.includes(name));
  const owner = queue.claims.find((each) => each.decision === id)?.by;
  const isRecheck = Boolean(decision.outcome) && owner === holder;
  if (mayClaim && isAttended() && (isRecheck || (decision.hold && !decision.outcome))) await claim({ id });
  return { ...decision, order: model.classes, isScores: model.scores, added, isRecheck, takenBy: owner !== holder && owner };
}

// The part is in the address, and so stays put while others work on the queue.
const show = (id) => location.replace(`#/review/${id ?? ""}`);

export function ReviewPage({ argument }) {
  const { mayReview } = useSession();
  const id = /^[1-9]\d{0,14}$/.test(argument) ? Number(argument) : null;
  const inspector = useInspector();
  const queue = useLoad(loadQueue, "", 3);
  const part = useLoad(() => id && loadPart(id, inspector, mayReview), `${id} ${inspector.holder}`, 5);
  const [tooSoon, setTooSoon] = useState(null);
  const recording = useAction();
  const present = useRef({ skipped: [] }).current;
  if (present.id !== id) Object.assign(present, { id, seen: undefined });
  // An outcome that comes in later has not been seen, though the part may show it by then.
  if (part.data?.id === id && present.seen === undefined) present.seen = part.data.outcome?.id ?? null;

  async function nextPart() {
    if (!mayReview) return (await loadQueue()).decisions.find((each) => !present.skipped.includes(each.id));
    const next = await inspector.claim({ skip: present.skipped.slice(-1000) });
    return next ?? (present.skipped.splice(0).length ? inspector.claim({}) : null);
  }
  const first = useLoad(async () => (id || !isAttended() ? {} : { next: await nextPart() }), `${id} ${inspector.holder}`, id ? 0 : 3);
  useEffect(() => void (!id && first.fresh && first.data?.next && show(first.data.next.id)), [first.data]);
  async function goOn(from) {
    const next = present.id === from && (await nextPart().catch(() => null));
    if (present.id === from) show(next?.id);
    queue.reload();
  }
  function skip() {
    if (!id) return;
    present.skipped.push(id);
    goOn(id);
  }
  useKeys({ ArrowRight: skip, ArrowLeft: () => present.skipped.length && show(present.skipped.pop()) });
  useEffect(() => void scrollTo(0, 0), [id]);
  const ahead = queue.data?.decisions.find((each) => each.id !== id && !queue.data.claims.some(({ decision }) => decision === each.id));
  useEffect(() => void (ahead && part.data?.image && fetchAhead(ahead.id)), [ahead?.id, part.data?.id]);

  const record = (decision, finding, seen) =>
    recording.run(async () => {
      setTooSoon(null);
      const { name, holder } = inspector;
      const terms = decision.isRecheck ? { recheck: true, by: holder } : { if_outcome: seen, by: name.trim() || null };
      try {
        const stored = await write("POST", "outcomes", { body: { outcomes: [{ id: decision.id, ...finding, ...terms }] } });
        if (present.id === decision.id) present.seen = stored.outcomes[0].id;
        await goOn(decision.id);
        return { decision, outcome: stored.outcomes[0] };
      } catch (error) {
        part.reload();
        throw Object.assign(error, { decision, finding });
      }
    });
  // A class must never go to a part that is on its way out, or that nobody has had time to see.
  const isReady = useSettled(part.data?.id === id && id) && !recording.busy;

  return html`<div class="columns">
    <div>
      ${mayReview && html`<${Receipt} recording=${recording} tooSoon=${tooSoon} onReplace=${record} onKeep=${(from) => goOn(from).then(recording.clear)} />`}
      ${id
        ? html`<${Loaded} state=${part}>${(decision) => html`<${Part} decision=${decision}>
            ${mayReview && html`<${Classes} part=${decision} isReady=${isReady} onSkip=${skip} onTooSoon=${setTooSoon}
              onFinding=${(finding) => record(decision, finding, present.seen)} />`}
          <//>`}<//>`
        : html`<${Loaded} state=${first.fresh && !first.data?.next ? first : {}}>${() => html`<${Card} title="Nothing to review">
            <${Empty}>Subsets, rejects and audits come here until their true class is recorded. Each goes to one inspector.<//>
          <//>`}<//>`}
    </div>
    <div>
      <${Search} />
      <${Card} title="Waiting">
        <${Loaded} state=${queue}>${(standing) => html`
          <${QueueTiles} queue=${standing} /><${Queue} ...${standing} current=${id} holder=${inspector.holder} />`}
        <//>
        ${mayReview && html`
          <${TextField} label="Inspected by" value=${inspector.name} onText=${inspector.setName} onBlur=${inspector.settle}
            maxlength="200" onKeyDown=${leave} />`}
      <//>
      <${Agreement} />
    </div>
  </div>`;
}
