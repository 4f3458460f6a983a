// The latest policies that were refused.

import { getAll } from "../core/api.js";
import { Loaded, useLoad } from "../core/loading.js";
import { Card, Empty } from "../core/components.js";
import { html } from "../core/ui.js";
import { by, moment } from "../core/words.js";
import { inPlainWords } from "../limits/refusal.js";

const SHOWN = 10;

export function Refusals() {
  const refusals = useLoad(() => getAll("constraints/refusals", "refusals"));
  return html`<${Card} title="Refused changes">
    <${Loaded} state=${refusals}>${(all) =>
      all.length
        ? all.slice(-SHOWN).toReversed().map(({ at, author, refusal }) => html`<article class="entry">
            <p class="quiet">Asked for${by(author)}, ${moment(at)}</p>
            <p>${inPlainWords(refusal.detail)}</p>
          </article>`)
        : html`<${Empty}>No change has been refused.<//>`}
    <//>
  <//>`;
}
