// The choice of a part's true class: one of its model's, one that inspectors have added, or another.

import { Form, TextField } from "../core/components.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../core/ui.js";
import { keysFor, useKeys } from "./keys.js";
import { wasScanned } from "./typing.js";

export const leave = ({ key, target }) => ["Enter", "Escape"].includes(key) && target.blur();

/** `added` are the classes that the part's model lacks. They have no key, since their order changes. */
export function Classes({ part, isReady, isListening, onFinding, onTooSoon, onSkip }) {
  const { order: classes, added } = part;
  const [note, setNote] = useState("");
  const [isNaming, setNaming] = useState(false);
  useLayoutEffect(() => {
    setNote("");
    setNaming(false);
  }, [part.id]);
  const keys = keysFor(classes);
  const subject = `${part.visit.number} ${isReady}`;
  const present = useRef();
  present.current = { subject, onFinding };
  /** It gives what it records, unless it is refused at once. */
  function choose(name, isNew, isVoid) {
    if (!isReady || isVoid) return void onTooSoon(name);
    wasScanned().then((was) => {
      if (was && isNew) return;
      if (was || present.current.subject !== subject) return onTooSoon(name);
      document.activeElement.blur();
      present.current.onFinding({ class: name, new_class: isNew, note: note || null });
    });
    return { name, part };
  }
  const keyed = classes.map((name, index) => [
    keys[index],
    (isVoid) => choose(name, false, isVoid),
  ]);
  useKeys(isNaming ? {} : Object.fromEntries(keyed.filter(([key]) => key)), subject);
  return html`
    <div class="classes" role="group" aria-label="True class" aria-busy=${!isReady || isListening}>
      ${classes.map(
        (
          name,
          index,
        ) => html`<button aria-keyshortcuts=${keys[index]} onClick=${() => choose(name, false)}>
        ${keys[index] && keys[index] !== name.toLowerCase() && html`<kbd aria-hidden="true">${keys[index]}</kbd>`}${name}
      </button>`,
      )}
      ${added.map(
        (name) => html`
        <button class="added" title="The model lacks this class." onClick=${() => choose(name, true)}>${name}</button>`,
      )}
    </div>
    <div class="row finding">
      <${TextField} label="Note, sent with the class" value=${note} onText=${setNote} maxlength="2000" onKeyDown=${leave} />
      <button aria-expanded=${isNaming} onClick=${() => setNaming(!isNaming)}>Another class…</button>
      <button onClick=${onSkip}>Skip</button>
    </div>
    ${isNaming && html`<${NewClass} onName=${(name) => choose(name, true)} onCancel=${() => setNaming(false)} />`}
    <p class="quiet hint">Press the true class's key. <kbd>→</kbd> skips a part, <kbd>←</kbd> goes back, and a scan or <kbd>/</kbd> finds one.</p>`;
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
