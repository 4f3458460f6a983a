// The changes that others made while the draft was being edited, each with its author.

import { getAll } from "../core/api.js";
import { Notice } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { isLearned } from "../core/revisions.js";
import { html } from "../core/ui.js";
import { by, moment } from "../core/words.js";
import { Differences } from "../history/differences.js";

export function Conflict({ active, draft }) {
  const load = () =>
    getAll("constraints/history", "revisions", { after: draft.base.revision, condensed: true });
  const since = useLoad(load, `${draft.base.revision} ${active.revision}`);
  return html`<${Notice} tone="unsure" title="The limits changed while you were editing">
    <${Loaded} state=${since}>${(revisions) =>
      revisions.map(
        (each, index) =>
          !isLearned(each) &&
          html`
      <p>Revision ${each.revision} was set ${moment(each.at)}${by(each.author)}.</p>
      ${each.policy.note && html`<blockquote>${each.policy.note}</blockquote>`}
      <${Differences} before=${revisions[index - 1] ?? draft.base} after=${each} />`,
      )}
    <//>
    <p><b>Your draft keeps the rest of theirs, and changes this:</b></p>
    <${Differences} before=${{ policy: active.policy }} after=${{ policy: draft.onTopOf(active).policy }} />
    <div class="row">
      <button onClick=${() => draft.startFrom(active)}>Start from theirs</button>
      <button onClick=${() => draft.rebase(active)}>Keep my draft</button>
    </div>
  <//>`;
}
