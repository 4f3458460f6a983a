// Keys that act wherever the focus is, unless something is being typed or scanned.

import { useLayoutEffect, useRef } from "../core/ui.js";

const KEYS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];
const BURST_MS = 60; // A barcode scanner types faster than this, and a person does not.
const SHORTEST_SCAN = 2;
const IDLE_MS = 120_000;

let burst = "";
let latest = -Infinity;
let touched = performance.now();
let onScan = null;

const isTyping = ({ target }) => target.matches("input, select");

addEventListener("pointerdown", () => (touched = performance.now()), { capture: true });
addEventListener("keydown", (event) => {
  const { key, timeStamp } = event;
  const isInBurst = timeStamp - latest < BURST_MS;
  touched = performance.now();
  if (key.length === 1) [burst, latest] = [isInBurst ? burst + key : key, timeStamp];
  if (!onScan || isTyping(event) || !isInBurst) return;
  // These would press whichever button was tapped last.
  if (["Enter", "Tab", " "].includes(key)) event.preventDefault();
  if (["Enter", "Tab"].includes(key)) {
    if (burst.length >= SHORTEST_SCAN) onScan(burst);
    [burst, latest] = ["", timeStamp];
  }
}, { capture: true });

/** Whether somebody is at this screen. */
export const isAttended = () => !document.hidden && performance.now() - touched < IDLE_MS;

/** One for each class, as far as they go. A class of one character is its own key. */
export function keysFor(classes) {
  const names = classes.map((name) => name.toLowerCase());
  const own = names.map((name, index) => KEYS.includes(name) && names.indexOf(name) === index && name);
  const spare = KEYS.filter((key) => !own.includes(key));
  return own.map((key) => key || spare.shift());
}

export function useScans(listener) {
  useLayoutEffect(() => {
    onScan = listener;
    return () => (onScan = null);
  });
}

/**
 * `actions` holds a function for each key. One that is held down acts once. A character waits a
 * moment, and is dropped if a scan follows. Its action is then told whether `subject` has changed.
 */
export function useKeys(actions, subject) {
  const present = useRef();
  present.current = { actions, subject };
  useLayoutEffect(() => {
    function press(event) {
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      const isCommand = event.ctrlKey || event.metaKey || event.altKey;
      if (!present.current.actions[key] || isCommand || event.repeat || isTyping(event)) return;
      event.preventDefault();
      const [pressed, shown] = [latest, present.current.subject];
      const act = () => present.current.actions[key]?.(shown !== present.current.subject);
      if (key.length > 1) act();
      else if (burst.length === 1) setTimeout(() => latest === pressed && act(), BURST_MS);
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}
