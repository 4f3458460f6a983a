// A change that somebody made while the draft was being edited.

import { Notice } from "../core/components.js";
import { html } from "../core/ui.js";
import { by, moment } from "../core/words.js";
import { Differences } from "../history/differences.js";

export function Conflict({ active, draft }) {
  const { revision, at, author } = active.made;
  return html`<${Notice} tone="unsure" title="The limits changed while you were editing">
    <p>Revision ${revision} was set ${moment(at)}${by(author)}.</p>
    ${active.policy.note && html`<blockquote>${active.policy.note}</blockquote>`}
    <${Differences} before=${draft.base} after=${active} />
    <div class="row">
      <button onClick=${() => draft.startFrom(active)}>Start from theirs</button>
      <button onClick=${() => draft.rebase(active)}>Keep my draft</button>
    </div>
  <//>`;
}
