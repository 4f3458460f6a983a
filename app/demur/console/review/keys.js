// Keys that act wherever the focus is, unless something is being typed.

import { useLayoutEffect } from "../core/ui.js";

const KEYS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];

/** One for each class, as far as they go. Classes of one character are their own keys. */
export function keysFor(classes) {
  const own = classes.map((name) => name.toLowerCase());
  return own.every((key) => KEYS.includes(key)) && new Set(own).size === own.length ? own : KEYS;
}

/** `actions` holds a function for each key. One that is held down acts once. */
export function useKeys(actions) {
  useLayoutEffect(() => {
    function press(event) {
      const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
      const isCommand = event.ctrlKey || event.metaKey || event.altKey;
      if (!action || isCommand || event.repeat || event.target.matches("input, select")) return;
      event.preventDefault();
      action();
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}
