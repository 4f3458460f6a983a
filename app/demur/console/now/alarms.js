// The open alarms, and the latest that were closed.

import { get } from "../core/api.js";
import { Card, Notice } from "../core/components.js";
import { Aging, Failure, useAction, useLoad, useSettled } from "../core/loading.js";
import { write } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { by, moment } from "../core/words.js";
import { nameOf } from "../limits/names.js";
import { alarmWords, titleOf } from "./alarm_words.js";

const SHOWN = 5;
const LATELY_MS = 8 * 3_600_000;

export function Alarms({ monitor: { alarms, holding }, budget, revision, onChange }) {
  const { mayOperate } = useSession();
  const action = useAction();
  // A button that has just moved, or changed its meaning, takes no click.
  const isReady = useSettled(!action.busy && JSON.stringify([alarms.map(({ id }) => id), holding]));
  const send = (...request) => action.run(() => write(...request).finally(onChange));
  const acknowledge = (id) => send("POST", `alarms/${id}/acknowledge`);
  function hold() {
    const body = {
      ...revision.policy,
      on_alarm: "hold",
      note: "Hold every part while a limit's alarm is open.",
    };
    send("PUT", "constraints", { body, ifRevision: revision.revision });
  }
  return html`
    ${alarms.map((alarm) => {
      const { id, at, kind, name } = alarm;
      const isLimit = kind === "constraint";
      return html`<${Notice} key=${id} tone="bad" title="${titleOf(alarm)} · ${moment(at)}">
        ${
          kind === "budget"
            ? html`<${BudgetAdvice} account=${budget.limits.find((each) => each.name === name)} name=${`“${nameOf(revision, name)}”`} />`
            : html`<p>${alarmWords(alarm, revision)}</p>`
        }
        ${isLimit && html`<p>${holding ? "Every part is held for inspection." : "Parts still ship, with a warning."}</p>`}
        ${
          mayOperate &&
          html`<div class="row">
          ${isLimit && !holding && html`<button class="main" disabled=${!isReady} onClick=${hold}>Hold every part</button>`}
          <button disabled=${!isReady} onClick=${() => acknowledge(id)}>${isLimit && holding ? "Acknowledge and release" : "Acknowledge"}</button>
        </div>`
        }
      <//>`;
    })}
    <${Failure} error=${action.error} title="Nothing was changed" />`;
}

/** By the limit's state now, since its alarm stays open while it recovers. */
function BudgetAdvice({ account, name }) {
  if (!account) return html`<p>${name} is no longer a running limit.</p>`;
  const { state, gave_way: gaveWay } = account;
  let advice = html`The worst is over for ${name}: the line is repaying its debt, and needs nothing from you.`;
  if (state === "screening") {
    advice = html`The line is screening for ${name}: every part that could break it goes to a person. Either faults were found,
      or audits are overdue. <a href="#/review">Review the held parts</a>, and the line comes back by itself.
      If it keeps screening, look for what changed, or <a href="#/model">recalibrate</a>.`;
  } else if (gaveWay) {
    advice = html`More parts go to people than ${name} allows, because faults come first. Find more
      inspectors for now, or <a href="#/limits">change the limits</a>.`;
  }
  return html`<p>${advice}</p>
    <p class="quiet">This alarm closes by itself. Acknowledging it changes nothing on the line.</p>`;
}

async function loadClosed() {
  const { alarms } = await get("alarms", { open: false, order: "desc", limit: SHOWN });
  return Promise.all(
    alarms.map(async (alarm) => [alarm, await get(`constraints/${alarm.revision}`)]),
  );
}

/** With `lately`, only those of about the last shift. They are loaded again when `open` changes. */
export function PastAlarms({ lately, open }) {
  const state = useLoad(loadClosed, open, 15);
  const shown = state.data?.filter(
    ([alarm]) => !lately || Date.now() - Date.parse(alarm.acknowledged_at) < LATELY_MS,
  );
  if (!shown?.length) return null;
  return html`<${Aging} state=${state}><${Card} title="Closed alarms">
    ${shown.map(
      ([alarm, revision]) => html`<article class="entry" key=${alarm.id}>
      <h3>${titleOf(alarm)} <span class="quiet">${moment(alarm.at)}</span></h3>
      <p>${alarmWords(alarm, revision)}</p>
      <p class="quiet">${alarm.acknowledged_by === "demur" ? "It closed by itself" : `Acknowledged${by(alarm.acknowledged_by)}`}, ${moment(alarm.acknowledged_at)}.</p>
    </article>`,
    )}
  <//><//>`;
}
