// Data that takes time: its loading, its failure, and actions that may fail.

import { Notice } from "./components.js";
import { html, useEffect, useRef, useState } from "./ui.js";

const SETTLE_MS = 400;

/**
 * Calls `load` when `key` changes, and then every `seconds`. Calls never overlap, and one that is
 * outdated before its turn is skipped, so a dragged slider cannot flood the service. What was
 * loaded stays on show meanwhile, with `fresh` false.
 */
export function useLoad(load, key = "", seconds = 0) {
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  const turn = useRef(Promise.resolve());
  useEffect(() => {
    let wanted = true;
    let timer;
    async function attempt() {
      if (!wanted) return;
      try {
        setState({ key, data: await load() });
      } catch (error) {
        setState((earlier) => ({ key, error, data: earlier.key === key ? earlier.data : undefined }));
      }
      if (wanted && seconds) timer = setTimeout(queue, 1000 * seconds);
    }
    const queue = () => (turn.current = turn.current.then(attempt));
    queue();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, round]);
  return { ...state, fresh: state.key === key, reload: () => setRound((count) => count + 1) };
}

/** `run(work)` ignores a second press while the first is under way. */
export function useAction() {
  const [state, setState] = useState({});
  const running = useRef(false);
  async function run(work) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      setState({ result: await work() });
    } catch (error) {
      setState({ error });
    }
    running.current = false;
  }
  return { ...state, run, clear: () => setState({}) };
}

/** Whether `value` has been true and the same for longer than a double click takes. */
export function useSettled(value) {
  const [settled, setSettled] = useState(null);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), SETTLE_MS);
    return () => {
      clearTimeout(timer);
      setSettled(null);
    };
  }, [value]);
  return Boolean(value) && settled === value;
}

/** Its child is a function of the data. Figures that could not be renewed are marked as old. */
export function Loaded({ state, waiting = "Loading…", children }) {
  const { data, error, reload } = state;
  if (data == null && !error) return html`<p class="waiting" role="status">${waiting}</p>`;
  return html`
    ${error && html`
      <${Notice} tone="bad" title=${data == null ? "This could not be loaded" : "This is out of date"}>
        <p>${error.message}</p>
        <button onClick=${reload}>Try again</button>
      <//>`}
    ${data != null && children(data)}`;
}

export function Failure({ error, title }) {
  return error ? html`<${Notice} tone="bad" title=${title}><p>${error.message}</p><//>` : null;
}
