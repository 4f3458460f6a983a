// What became of the last class that was chosen.

import { Notice } from "../core/components.js";
import { Failure } from "../core/loading.js";
import { html } from "../core/ui.js";
import { answer, partName } from "../core/words.js";

export function Receipt({
  recording: { busy, error, result },
  tooSoon,
  mistaken,
  search,
  onReplace,
  onKeep,
}) {
  let shown = html`<p class="quiet">${busy ? "Saving…" : "Each class that you record is confirmed here."}</p>`;
  if (error?.outcome)
    shown = html`<${Clash} error=${error} onReplace=${onReplace} onKeep=${onKeep} />`;
  else if (error)
    shown = html`<${Failure} error=${error} title="The class of ${partName(error.decision)} was not recorded" />`;
  else if (mistaken) {
    shown = html`<${Notice} tone="bad"><p>
      The scanner is so slow that it passed for a key, and ${partName(mistaken.part)} got the class <b>${mistaken.name}</b>.${" "}
      <a href="#/review/${mistaken.part.id}">Correct it</a>
    </p><//>`;
  } else if (search.sought) shown = null;
  else if (tooSoon) {
    shown = html`<${Notice} tone="unsure"><p>
      <b>${tooSoon}</b> came too soon, and was not recorded. Look at this part, and choose again.
      ${result && ` ${partName(result.decision)} is recorded as ${result.outcome.class}.`}
    </p><//>`;
  } else if (result) shown = html`<${Recorded} ...${result} />`;
  return html`<div class="receipt">${shown}${search.sought && html`<${Sought} sought=${search.sought} refused=${tooSoon} onDrop=${search.drop} />`}</div>`;
}

function Sought({ sought: { ref, found, error }, refused, onDrop }) {
  let words = `Looking for “${ref}”…`;
  if (error) words = `“${ref}” could not be looked up.`;
  else if (found)
    words = found.length
      ? `Several decisions have the ref “${ref}”. Choose one.`
      : `“${ref}” is not in the log.`;
  return html`<${Notice} tone="unsure"><div class="row">
    <p class="grow">${words} ${refused ? html`<b>${refused}</b> was not recorded.` : "The part below takes no class meanwhile."}</p>
    <button aria-keyshortcuts="Escape" onClick=${onDrop}>Back to this part</button>
  </div><//>`;
}

function Clash({ error: { decision, finding, outcome }, onReplace, onKeep }) {
  return html`<${Notice} tone="bad" title="Your class was not recorded">
    <p>${outcome.by ?? outcome.author ?? "Somebody"} has just recorded ${partName(decision)} as <b>${outcome.class}</b>, and you chose <b>${finding.class}</b>.</p>
    <div class="row">
      <button onClick=${() => onKeep(decision)}>Keep theirs</button>
      ${outcome.class !== finding.class && html`<button onClick=${() => onReplace(decision, finding, outcome.id)}>Replace it with mine</button>`}
    </div>
  <//>`;
}

function Recorded({ decision, outcome }) {
  if (outcome.recheck) {
    return html`<${Notice} tone="good"><p>Your second look at ${partName(decision)} is recorded as <b>${outcome.class}</b>.</p><//>`;
  }
  return html`<${Notice} tone="good"><p>
    ${partName(decision)} is recorded as <b>${outcome.class}</b>${outcome.new_class && ", a new class"}. The model said: <b>${answer(decision)}</b>.${" "}
    <a href="#/review/${decision.id}">Correct it</a>
  </p><//>`;
}
