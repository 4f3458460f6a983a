// The choice of a part's true class: one of its model's, one that inspectors have added, or another.

import { Form, TextField } from "../core/components.js";
import { html, useEffect, useState } from "../core/ui.js";
import { keysFor, unlessScanned, useKeys } from "./keys.js";

const leave = ({ key, target }) => ["Enter", "Escape"].includes(key) && target.blur();

/** `added` are the classes that the part's model lacks. They have no key, since their order changes. */
export function Classes({ classes, added, isReady, onFinding }) {
  const [note, setNote] = useState("");
  const [isNaming, setNaming] = useState(false);
  const keys = keysFor(classes);
  const choose = (name, isNew = false) => isReady && onFinding({ class: name, new_class: isNew, note: note || null });
  const keyed = classes.map((name, index) => [keys[index], unlessScanned(() => choose(name))]);
  useKeys(isNaming ? {} : Object.fromEntries(keyed.filter(([key]) => key)));
  return html`
    <h3>True class</h3>
    <div class="classes" role="group" aria-label="True class" aria-busy=${!isReady}>
      ${classes.map((name, index) => html`<button aria-keyshortcuts=${keys[index]} onClick=${() => choose(name)}>
        ${keys[index] && keys[index] !== name.toLowerCase() && html`<kbd aria-hidden="true">${keys[index]}</kbd>`}${name}
      </button>`)}
      ${added.map((name) => html`
        <button class="added" title="The model lacks this class." onClick=${() => choose(name, true)}>${name}</button>`)}
    </div>
    <p class="quiet">Press a class's key. <kbd>←</kbd> <kbd>→</kbd> pass a part over, and <kbd>/</kbd> finds one.</p>
    <div class="row finding">
      <${TextField} label="Note, sent with the class" value=${note} onText=${setNote} maxlength="2000" onKeyDown=${leave} />
      <button aria-expanded=${isNaming} onClick=${() => setNaming(!isNaming)}>Another class…</button>
    </div>
    ${isNaming && html`<${NewClass} onName=${(name) => choose(name, true)} onCancel=${() => setNaming(false)} />`}`;
}

function NewClass({ onName, onCancel }) {
  const [name, setName] = useState("");
  useEffect(() => document.getElementById("new-class").focus(), []);
  return html`
    <${Form} class="row finding" onSubmit=${() => onName(name)}>
      <${TextField} id="new-class" label="Name of the new class" value=${name} onText=${setName} required
        maxlength="100" autocomplete="off" autocapitalize="none" onKeyDown=${({ key }) => key === "Escape" && onCancel()} />
      <button class="main">Record as a new class</button>
    <//>
    <p class="quiet">Only for a kind of part that none of the buttons names. It raises an alarm, and gets a button.</p>`;
}
