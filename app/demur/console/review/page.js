// The queue of parts that were held back, worked by several inspectors at once.

import { get } from "../core/api.js";
import { Card, Empty, TextField } from "../core/components.js";
import { Loaded, useAction, useLoad, useSettled } from "../core/loading.js";
import { write } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { html, useEffect, useState } from "../core/ui.js";
import { partName } from "../core/words.js";
import { QueueTiles } from "../now/backlog.js";
import { Agreement } from "./agreement.js";
import { useInspector } from "./claims.js";
import { Classes, leave } from "./classes.js";
import { isAttended, useKeys, useScans } from "./keys.js";
import { Part } from "./part.js";
import { fetchAhead, usePicture } from "./picture.js";
import { QUEUE_LENGTH, Queue } from "./queue.js";
import { Receipt } from "./receipt.js";
import { isRef, Search, useSearch } from "./search.js";
import { useVisits } from "./visits.js";

/** In the order in which parts are handed out: audits first. */
async function loadQueue() {
  const lists = [true, false].map((audit) =>
    get("decisions", { pending: true, audit, limit: QUEUE_LENGTH }),
  );
  const [standing, ...pages] = await Promise.all([get("reviews"), ...lists]);
  return {
    ...standing,
    decisions: pages.flatMap(({ decisions }) => decisions).slice(0, QUEUE_LENGTH),
  };
}

async function loadPart(visit, { holder, claim }, mayClaim) {
  const { id } = visit;
  const [decision, found, queue] = await Promise.all([
    get(`decisions/${id}`),
    get("outcomes/new-classes"),
    get("reviews"),
  ]);
  const model = await get(`models/${decision.model}`);
  const added = found.new_classes
    .map((each) => each.class)
    .filter((name) => !model.classes.includes(name));
  // An outcome that comes in later has not been seen, though the part may show it by then.
  if (visit.seen === undefined) visit.seen = decision.outcome?.id ?? null;
  const limit = isAttended() && !visit.isLeft ? 1 : 0;
  if (mayClaim && visit.seen && decision.outcome.second_look?.done === false && !visit.isLeft) {
    const { own } = await claim({ id, limit });
    visit.isRecheck ||= !own; // Whoever holds the claim.
  } else if (mayClaim && limit && decision.hold && !decision.outcome) await claim({ id });
  const owner = queue.claims.find((each) => each.decision === id)?.by;
  const takenBy = owner?.toLowerCase() !== holder.toLowerCase() && owner;
  return {
    ...decision,
    order: model.classes,
    isScores: model.scores,
    added,
    visit,
    isRecheck: visit.isRecheck,
    takenBy,
  };
}

export function ReviewPage({ argument }) {
  const { mayReview } = useSession();
  const way = useVisits(argument);
  const { visit } = way;
  const { id } = visit;
  const inspector = useInspector();
  const queue = useLoad(loadQueue, "", 3);
  const subject = `${visit.number} ${inspector.holder}`;
  const part = useLoad(() => id && loadPart(visit, inspector, mayReview), subject, 5);
  const [mishap, setMishap] = useState(null);
  const recording = useAction();

  const search = useSearch(way.go);
  const isListening = useScans({
    isRef,
    startsRef: (key) =>
      [part.data, ...(queue.data?.decisions ?? [])].some((each) => each?.ref?.startsWith(key)),
    onScan(ref, taken) {
      setMishap(taken ? { mistaken: taken } : null);
      search.find(ref);
    },
  });

  async function nextPart() {
    if (!mayReview)
      return (await loadQueue()).decisions.find((each) => !way.skipped.includes(each.id));
    const claim = async (wish) => (await inspector.claim(wish)).decisions[0];
    return (
      (await claim({ skip: way.skipped.slice(-1000) })) ??
      (way.skipped.splice(0).length ? claim({}) : null)
    );
  }
  const first = useLoad(
    async () => (id || !isAttended() ? {} : { next: await nextPart() }),
    subject,
    id ? 0 : 3,
  );
  useEffect(
    () => void (!id && first.fresh && first.data?.next && way.open(first.data.next.id)),
    [first.data],
  );
  async function goOn(from) {
    const next = way.visit === from && (await nextPart().catch(() => null));
    if (way.visit === from) way.open(next?.id);
    queue.reload();
  }
  function skip() {
    search.drop();
    if (!id || visit.isLeft) return;
    way.skipped.push(id);
    way.leave(visit);
    goOn(visit);
  }
  useKeys({ ArrowRight: skip, ArrowLeft: () => (search.sought ? search.drop() : way.back()) });
  useEffect(() => void scrollTo(0, 0), [id]);
  const ahead = queue.data?.decisions.find(
    (each) => each.id !== id && !queue.data.claims.some(({ decision }) => decision === each.id),
  );
  useEffect(
    () => void (ahead && part.data?.image && fetchAhead(ahead.id)),
    [ahead?.id, part.data?.id],
  );

  const record = (decision, finding, seen) =>
    recording.run(async () => {
      setMishap(null);
      const by = inspector.name.trim() || null;
      const terms = decision.isRecheck
        ? { recheck: true, by: by ?? inspector.nameless }
        : { if_outcome: seen, by };
      const body = { outcomes: [{ id: decision.id, ...finding, ...terms }] };
      way.leave(decision.visit);
      try {
        const [outcome] = (
          await write("POST", "outcomes", {
            body,
            what: `The class ${finding.class} of ${partName(decision)}`,
          })
        ).outcomes;
        if (way.visit !== decision.visit && way.visit.id === decision.id)
          way.open(decision.id, { isRecheck: decision.isRecheck });
        await goOn(decision.visit);
        return { decision, outcome };
      } catch (error) {
        way.stay(decision.visit);
        part.reload();
        throw Object.assign(error, { decision, finding });
      }
    });
  function keepTheirs(decision) {
    recording.clear();
    if (decision.id === id) skip();
  }
  // A class must never go to a part that is on its way out, that nobody has had time to see, or that
  // is not the one that was last scanned.
  const isShown =
    usePicture(part.data) && part.data?.visit === visit && !visit.isLeft && !search.sought;
  const isReady = useSettled(isShown && visit.number) && !recording.busy;
  const refuse = (name) =>
    setMishap((earlier) => (earlier?.mistaken ? earlier : { tooSoon: name }));
  function follow({ target }) {
    const [, , linked] = target.closest("a[href^='#/review/']")?.hash.split("/") ?? [];
    if (!linked) return;
    search.drop();
    way.go(Number(linked));
  }

  return html`<div class="columns" onClick=${follow}>
    <div>
      ${mayReview && html`<${Receipt} recording=${recording} ...${mishap} search=${search} onReplace=${record} onKeep=${keepTheirs} />`}
      ${
        id
          ? html`<${Loaded} state=${part}>${(decision) => html`<${Part} decision=${decision}>
            ${
              mayReview &&
              html`<${Classes} part=${decision} isReady=${isReady} isListening=${isListening} onSkip=${skip} onTooSoon=${refuse}
              onFinding=${(finding) => record(decision, finding, decision.visit.seen)} />`
            }
          <//>`}<//>`
          : html`<${Loaded} state=${first.fresh && !first.data?.next ? first : {}}>${() => html`<${Card} title="Nothing to review">
            <${Empty}>Parts that are held come here until their true class is recorded. Each goes to one inspector.<//>
          <//>`}<//>`
      }
    </div>
    <div>
      <${Search} search=${search} />
      <${Card} title="Waiting">
        <${Loaded} state=${queue}>${(standing) => html`
          <${QueueTiles} queue=${standing} /><${Queue} ...${standing} current=${id} holder=${inspector.holder} />`}
        <//>
        ${
          mayReview &&
          html`
          <${TextField} label="Inspected by" value=${inspector.name} onText=${inspector.setName} onBlur=${inspector.settle}
            maxlength="200" onKeyDown=${leave} />`
        }
      <//>
      <${Agreement} />
    </div>
  </div>`;
}
