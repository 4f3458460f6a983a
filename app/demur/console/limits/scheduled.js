// Scheduled changes, and what the service says will become of them.

import { getAll } from "../core/api.js";
import { Badge, Card, Notice } from "../core/components.js";
import { Aging, Failure, useAction, useLoad, useSettled } from "../core/loading.js";
import { write } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { html, useState } from "../core/ui.js";
import { by, moment, zonedMoment } from "../core/words.js";
import { Differences } from "../history/differences.js";
import { limitWords, nameOf } from "./names.js";

const LATELY_MS = 86_400_000;
const DROPPED = {
  same_time: "another was scheduled for the same time",
  earlier_change: "an earlier one comes first",
  revision: "the limits have changed since",
};
const ENDS = {
  cancelled: ["plain", "Cancelled"],
  superseded: ["bad", "Not applied: another change came first"],
  refused: ["bad", "Not applied: its limits could not be met"],
};

/** The pending changes, and those that came to nothing: lately, or with `forever` at any time. */
export function useSchedule(forever = false) {
  const isShown = ({ status, at, settled_at: settled }) =>
    status === "pending" ||
    (status !== "applied" && (forever || Date.now() - Date.parse(settled ?? at) < LATELY_MS));
  const load = async () =>
    (
      await Promise.all(
        [{ outlook: true }, { status: "cancelled" }].map((each) =>
          getAll("schedule", "schedule", each),
        ),
      )
    ).flat();
  const state = useLoad(load, "", 5);
  const changes = (state.data ?? [])
    .filter(isShown)
    .toSorted((one, other) => one.at.localeCompare(other.at) || one.id - other.id);
  return { ...state, changes, pending: changes.filter(({ status }) => status === "pending") };
}

export function Scheduled({ schedule }) {
  if (!schedule.changes.length) return null;
  return html`<${Aging} state=${schedule}><${Card} title="Scheduled">
    ${schedule.changes.map((change) => html`<${Change} key=${change.id} change=${change} onChange=${schedule.reload} />`)}
  <//><//>`;
}

function Change({ change, onChange }) {
  const { mayOperate } = useSession();
  const {
    id,
    at,
    author,
    policy,
    status,
    outlook,
    settled_at: settled,
    settled_by: settler,
  } = change;
  const names = (list) =>
    list.map((name) => `“${nameOf({ policy: outlook.before }, name)}”`).join(" and ");
  return html`<article class="entry" aria-label="Change ${id}">
    <h3>${zonedMoment(at)}<span class="quiet">${by(author)}</span></h3>
    ${policy.note && html`<blockquote>${policy.note}</blockquote>`}
    ${
      outlook
        ? html`<${Differences} before=${{ policy: outlook.before }} after=${{ policy: outlook.after }} />`
        : html`<p>${policy.constraints.map(limitWords).join("; ") || "No limits"}</p>`
    }
    ${outlook?.dropped && html`<${Badge} tone="unsure">Will be dropped: ${DROPPED[outlook.dropped]}<//>`}
    ${outlook?.kept.length > 0 && html`<${Notice}><p>It will keep the newer ${names(outlook.kept)}.</p><//>`}
    ${outlook?.undone.length > 0 && html`<${Notice} tone="unsure"><p>It will undo the newer ${names(outlook.undone)}.</p><//>`}
    ${
      ENDS[status] &&
      html`<p><${Badge} tone=${ENDS[status][0]}>${ENDS[status][1]}<//>
      <span class="quiet">${by(settler)}${settled && `, ${moment(settled)}`}</span></p>`
    }
    ${mayOperate && status === "pending" && html`<${Cancel} id=${id} onChange=${onChange} />`}
  </article>`;
}

function Cancel({ id, onChange }) {
  const [isAsking, setAsking] = useState(false);
  const action = useAction();
  const isAsked = useSettled(isAsking);
  const cancel = () => action.run(() => write("DELETE", `schedule/${id}`).finally(onChange));
  // A second click lands on "Keep it".
  return html`<div class="row">
      <button onClick=${() => setAsking(!isAsking)}>${isAsking ? "Keep it" : "Cancel"}</button>
      ${isAsking && html`<button class="main" disabled=${!isAsked || action.busy} onClick=${cancel}>Cancel this change</button>`}
    </div>
    <${Failure} error=${action.error} title="It was not cancelled" />`;
}

/** For whoever is about to change the limits now. */
export function PendingWarning({ pending }) {
  return pending
    .filter(({ outlook }) => !outlook?.dropped)
    .map(({ at, author, if_revision: wanted, keep_newer: keeps }) => {
      const effect =
        wanted !== null
          ? "Changing the limits now drops it."
          : keeps
            ? "It will keep what you change now."
            : "It will undo what you change now.";
      return html`<${Notice} tone=${keeps && wanted === null ? "plain" : "unsure"}>
      <p>A change is scheduled for ${zonedMoment(at)}${by(author)}. ${effect}</p>
    <//>`;
    });
}

/** The same, where the schedule is not at hand. */
export const Pending = () => html`<${PendingWarning} pending=${useSchedule().pending} />`;
