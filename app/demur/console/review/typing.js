// Tells a key that a person presses from a barcode scan, which is only more keys.
//
// Characters that follow each other closely are a burst. A scan may be slow, may start with a class's
// key and may lack its Enter or Tab, so no character means anything until a pause has followed it.

const PAUSE_MS = 300; // A key is a person's if nothing follows it for so long.
const END_MS = 550; // The slowest scanner that can be told from a person.
const [QUICK_MS, INHUMAN_MS] = [90, 30]; // For each character.

let burst = null;
let slowest = 0; // The pace of the slowest scanner that this screen has seen.
let scannedAt = -Infinity;
let checking = Promise.resolve(false);
let page = null;

/**
 * `listener` has `onKey(key)`, which gives a function to call if the key proves to be one, and
 * `onBurst(isOpen)`, `startsRef(key)`, `isRef(text)` and `onScan(text, taken)`. `taken` is what that
 * function gave, if the scan was so slow that it passed for a key. Null stops the listening.
 */
export function listen(listener) {
  page = listener;
}

/** Whether what was just put in a field was a scan. Wait for it before a field's text is stored. */
export function wasScanned() {
  if (burst?.field) end();
  return checking;
}

const gapsOf = ({ times }) => times.slice(1).map((time, index) => time - times[index]);
const paceOf = (gaps) => gaps.toSorted((one, other) => one - other)[gaps.length >> 1] ?? 0;

/** One key several times, or two keys apart: a person in a hurry. */
const isHasty = (keys) =>
  new Set(keys.text).size === 1 || (keys.text.length === 2 && gapsOf(keys)[0] >= PAUSE_MS);

function isEven(gaps) {
  const pace = paceOf(gaps);
  return gaps.filter((gap) => Math.abs(gap - pace) <= pace / 4).length >= 0.75 * gaps.length;
}

/** A code, typed faster or more evenly than a person does. Plain words are a person's at any pace. */
function isMachine(keys) {
  const [{ text }, gaps] = [keys, gapsOf(keys)];
  const [pace, isLong] = [paceOf(gaps), text.length >= 6];
  const isWords = !/\d/.test(text) || (text.includes(" ") && /\p{L}{3}/u.test(text));
  if (isWords) return isLong && pace <= QUICK_MS && /[-_/]|^\P{Ll}*$/u.test(text);
  const signs = [isLong, pace <= QUICK_MS, text.length > 3 && isEven(gaps)];
  return signs.filter(Boolean).length >= 2 || (text.length >= 3 && pace <= INHUMAN_MS);
}

/** Keys that a person pressed just before a scan are no part of it. */
function scanIn(keys) {
  const gaps = gapsOf(keys);
  const start = gaps.findIndex((gap) => gap < Math.max(PAUSE_MS, 3 * paceOf(gaps.slice(-2))));
  return keys.text.slice(Math.max(0, start));
}

function scan(keys) {
  const { field, before, text } = keys;
  if (field) {
    field.value = before;
    field.dispatchEvent(new Event("input"));
    field.blur();
  }
  if (text.length > 3) slowest = Math.max(slowest, paceOf(gapsOf(keys)));
  scannedAt = performance.now();
  const ref = scanIn(keys);
  page?.onScan(ref, ref === text && keys.taken);
  if (ref !== text) keys.waiting?.(true); // A key that the scan cut short is refused aloud.
  return true;
}

/** Closes the burst, and says whether it is known to be a scan. */
function end(hasSuffix) {
  const keys = burst;
  burst = null;
  clearTimeout(keys.ending);
  page?.onBurst(false);
  if (!keys.field) return (hasSuffix || !isHasty(keys)) && scan(keys);
  if (isMachine(keys)) {
    check(true);
    return scan(keys);
  }
  // A ref of this line is a scan however it was typed, unless it is part of a sentence.
  const isApart =
    hasSuffix || keys.field.value === keys.text || (keys.text.length > 2 && isEven(gapsOf(keys)));
  if (page && isApart && keys.field.type !== "search")
    check(page.isRef(keys.text).then((is) => is && scan(keys)));
  return false;
}

function check(verdict) {
  const all = Promise.all([checking, verdict]).then((each) => each.includes(true));
  checking = all;
  all.then(() => {
    if (checking === all) checking = Promise.resolve(false);
  });
}

function add(event, field) {
  const { key, timeStamp } = event;
  burst ??= { text: "", times: [], field, before: field?.value };
  const keys = burst;
  keys.text += key;
  keys.times.push(timeStamp);
  clearTimeout(keys.ending);
  keys.ending = setTimeout(end, END_MS);
  if (field) return;
  page.onBurst(true);
  const [act, place] = [page.onKey(event), keys.text.length];
  if (place === 1) keys.waiting = act;
  function decide() {
    if (keys.text.length > place || keys.hasSuffix || !isHasty(keys)) return;
    keys.waiting = null;
    keys.taken = act?.(place > 1) ?? keys.taken;
  }
  setTimeout(
    decide,
    page.startsRef(key) ? END_MS : Math.min(END_MS, Math.max(PAUSE_MS, 1.5 * slowest)),
  );
}

addEventListener(
  "keydown",
  (event) => {
    if (!page) return;
    const { key = "", target } = event; // The browser's autofill sends no key.
    const field = target.matches("input:not([type=checkbox])") ? target : null;
    const isCommand = (event.ctrlKey && !event.altKey) || event.metaKey;
    const swallow = () => [event.preventDefault(), event.stopPropagation()];
    if (burst && burst.field !== field) end();
    if (key === "Enter" || key === "Tab") {
      // A suffix must not press a button, send a form or move the focus. Some scanners send two.
      if (burst) burst.hasSuffix = true;
      if (burst ? end(true) : performance.now() - scannedAt < QUICK_MS) swallow();
    } else if (key === "Backspace" && burst?.field) {
      clearTimeout(burst.ending); // No scanner takes a character back.
      burst = null;
    } else if (key.length === 1 && !isCommand && !event.repeat) {
      if (!field && key === " " && burst) swallow();
      if (field || burst || !" /".includes(key)) add(event, field);
      else if (key === "/") page.onKey(event)?.();
    }
  },
  { capture: true },
);

addEventListener("pointerdown", () => burst && (burst.field || !isHasty(burst)) && end(), {
  capture: true,
});
