// Any two revisions, side by side.

import { Card, Menu } from "../core/components.js";
import { html, useState } from "../core/ui.js";
import { Differences } from "./differences.js";

export function Compare({ revisions }) {
  const [from, setFrom] = useState(null);
  const [to, setTo] = useState(null);
  const before = revisions.find(({ revision }) => revision === from) ?? revisions[0];
  const after = revisions.find(({ revision }) => revision === to) ?? revisions.at(-1);
  const options = revisions.map(({ revision }) => [revision, `Revision ${revision}`]);
  return html`<${Card} title="Compare">
    <div class="row">
      <${Menu} label="From" value=${before.revision} options=${options} onPick=${setFrom} />
      <${Menu} label="To" value=${after.revision} options=${options} onPick=${setTo} />
    </div>
    <${Differences} before=${before} after=${after} />
  <//>`;
}
