// Keys that act wherever the focus is, unless something is being typed.

import { useLayoutEffect } from "../core/ui.js";

const KEYS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];
const BURST_MS = 60; // A barcode scanner types faster than this, and a person does not.

let latest = -Infinity;
let before = -Infinity;
addEventListener("keydown", ({ key, timeStamp }) => {
  if (key.length === 1 || key === "Enter") [before, latest] = [latest, timeStamp];
}, { capture: true });

/** One for each class, as far as they go. A class of one character is its own key. */
export function keysFor(classes) {
  const names = classes.map((name) => name.toLowerCase());
  const own = names.map((name, index) => KEYS.includes(name) && names.indexOf(name) === index && name);
  const spare = KEYS.filter((key) => !own.includes(key));
  return own.map((key) => key || spare.shift());
}

/** For a key's action: it waits a moment, and is dropped if the key was one of a burst. */
export const unlessScanned = (action) => () => {
  const pressed = latest;
  if (pressed - before > BURST_MS) setTimeout(() => latest === pressed && action(), BURST_MS);
};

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
