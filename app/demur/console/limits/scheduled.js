// The changes that are waiting for their time, and those that lately failed to apply.

import { getAll, write } from "../core/api.js";
import { Failure, useAction, useLoad } from "../core/loading.js";
import { Badge, Card } from "../core/components.js";
import { isCurrent } from "../core/revisions.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { by, limit, moment } from "../core/words.js";
import { inPlainWords } from "./refusal.js";

const LATELY_MS = 86_400_000;

export function useSchedule() {
  const isShown = ({ status, at }) => status === "pending" || (status !== "applied" && Date.now() - Date.parse(at) < LATELY_MS);
  const load = async () => (await getAll("schedule", "schedule")).filter(isShown);
  const { data = [], reload } = useLoad(load, "", 5);
  const changes = data.toSorted((one, other) => one.at.localeCompare(other.at));
  return { changes, pending: changes.filter(({ status }) => status === "pending"), reload };
}

export function Scheduled({ schedule: { changes, pending, reload }, active }) {
  const { mayOperate } = useSession();
  const action = useAction();
  const cancel = (id) => action.run(() => write("DELETE", `schedule/${id}`).finally(reload));
  const isOutdated = ({ if_revision: wanted }) => wanted !== null && !isCurrent(wanted, active);
  const first = pending.find((change) => !isOutdated(change));
  const isDoomed = (change) => isOutdated(change) || (change.if_revision !== null && change !== first);
  if (!changes.length && !action.error) return null;
  return html`<${Card} title="Scheduled">
    ${changes.map((change) => {
      const { id, at, author, policy, status, detail } = change;
      const isPending = status === "pending";
      return html`<div class="row entry" key=${id}>
        <div class="grow">
          <h3>${moment(at)}<span class="quiet">${by(author)}</span></h3>
          <p>${policy.constraints.map((each) => `${each.name} ≤ ${limit(each)}`).join(", ") || "No limits"}</p>
          ${policy.note && html`<blockquote>${policy.note}</blockquote>`}
          ${isPending && isDoomed(change) && html`<${Badge} tone="unsure">Will be dropped: another change comes first<//>`}
          ${!isPending && html`<${Badge} tone="bad">Not applied<//><p class="quiet">${inPlainWords(detail ?? "")}</p>`}
        </div>
        ${mayOperate && isPending && html`<button onClick=${() => cancel(id)}>Cancel</button>`}
      </div>`;
    })}
    <${Failure} error=${action.error} title="It was not cancelled" />
  <//>`;
}
