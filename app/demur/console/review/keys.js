// Keys that act wherever the focus is, unless something is being typed or scanned.

import { useLayoutEffect, useRef, useState } from "../core/ui.js";
import { listen } from "./typing.js";

const KEYS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];
const IDLE_MS = 120_000;

const bindings = new Set();
let touched = performance.now();

for (const kind of ["pointerdown", "keydown"])
  addEventListener(kind, () => (touched = performance.now()), { capture: true });

/** Whether somebody is at this screen. */
export const isAttended = () => !document.hidden && performance.now() - touched < IDLE_MS;

/** One for each class, as far as they go. A class of one character is its own key. */
export function keysFor(classes) {
  const names = classes.map((name) => name.toLowerCase());
  const own = names.map(
    (name, index) => KEYS.includes(name) && names.indexOf(name) === index && name,
  );
  const spare = KEYS.filter((key) => !own.includes(key));
  return own.map((key) => key || spare.shift());
}

/** What the key will do, bound to what is on show as it goes down. */
function onKey(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const binding = [...bindings].find(({ current }) => current.actions[key]);
  if (!binding || event.ctrlKey || event.metaKey || event.altKey) return null;
  event.preventDefault();
  const shown = binding.current.subject;
  return (isHasty) => binding.current.actions[key]?.(isHasty || shown !== binding.current.subject);
}

// A key that is no character is no part of a scan, and acts at once. One that is held down acts once.
addEventListener(
  "keydown",
  (event) =>
    event.key?.length > 1 &&
    !event.repeat &&
    !event.target.matches("input, select") &&
    onKey(event)?.(),
);

/**
 * `actions` holds a function for each key. A character waits for a pause, and is dropped if a scan
 * follows. Its action is told whether it is void, as it is if `subject` has changed meanwhile.
 */
export function useKeys(actions, subject) {
  const binding = useRef();
  binding.current = { actions, subject };
  useLayoutEffect(() => {
    bindings.add(binding);
    return () => bindings.delete(binding);
  }, []);
}

/** Hands scans to `listener`, and says whether keys are coming in that may be one. */
export function useScans(listener) {
  const [isOpen, onBurst] = useState(false);
  useLayoutEffect(() => {
    listen({ ...listener, onKey, onBurst });
    return () => listen(null);
  });
  return isOpen;
}
