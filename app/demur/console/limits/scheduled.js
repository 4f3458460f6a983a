// The changes that are waiting for their time.

import { getAll, write } from "../core/api.js";
import { Failure, useAction, useLoad } from "../core/loading.js";
import { Card } from "../core/parts.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { by, limit, moment } from "../core/words.js";

export function Scheduled({ version }) {
  const { mayOperate } = useSession();
  const pending = useLoad(() => getAll("schedule", "schedule", { status: "pending" }), version, 5);
  const action = useAction();
  const cancel = (id) => action.run(() => write("DELETE", `schedule/${id}`).finally(pending.reload));
  if (!pending.data?.length && !action.error) return null;
  return html`<${Card} title="Scheduled">
    ${pending.data.map(({ id, at, author, policy }) => html`<div class="row entry" key=${id}>
      <div class="grow">
        <h3>${moment(at)}<span class="quiet">${by(author)}</span></h3>
        <p>${policy.constraints.map((each) => `${each.name} ≤ ${limit(each)}`).join(", ") || "No limits"}</p>
        ${policy.note && html`<blockquote>${policy.note}</blockquote>`}
      </div>
      ${mayOperate && html`<button onClick=${() => cancel(id)}>Cancel</button>`}
    </div>`)}
    <${Failure} error=${action.error} title="It was not cancelled" />
  <//>`;
}
