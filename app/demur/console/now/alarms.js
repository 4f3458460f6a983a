// The open alarms.

import { write } from "../core/api.js";
import { Failure, useAction } from "../core/loading.js";
import { Notice } from "../core/components.js";
import { useSession } from "../core/session.js";
import { html } from "../core/ui.js";
import { moment } from "../core/words.js";

const TITLES = {
  constraint: "A limit is broken",
  signal: "The line has drifted",
  schedule: "A scheduled change was refused",
};

export function Alarms({ alarms, onChange }) {
  const { mayOperate } = useSession();
  const action = useAction();
  const acknowledge = (id) => action.run(() => write("POST", `alarms/${id}/acknowledge`).then(onChange));
  return html`
    ${alarms.map(({ id, at, kind, detail }) => html`
      <${Notice} key=${id} tone="bad" title="${TITLES[kind]} · ${moment(at)}">
        <p>${detail}</p>
        ${mayOperate && html`<button onClick=${() => acknowledge(id)}>Acknowledge</button>`}
      <//>`)}
    <${Failure} error=${action.error} title="The alarm is still open" />`;
}
