// Data that takes time: its loading, its failure, and actions that may fail.

import { Age, Notice } from "./components.js";
import { html, useContext, useEffect, useRef, useState } from "./ui.js";
import { clock } from "./words.js";

const SETTLE_MS = 400;
const RETRY_SECONDS = 3;

const isOutage = ({ code, status }) => code === "unreachable" || status > 500;

/**
 * Calls `load` when `key` changes, and then every `seconds`. Calls never overlap, and one that is
 * outdated before its turn is skipped, so a dragged slider cannot flood the service. What was
 * loaded stays on show meanwhile, with `fresh` false. After an outage it tries again by itself.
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
      let pause = seconds;
      try {
        setState({ key, data: await load(), at: Date.now() });
      } catch (error) {
        setState((earlier) => ({ ...(earlier.key === key && earlier), key, error }));
        if (isOutage(error)) pause = Math.min(pause || RETRY_SECONDS, RETRY_SECONDS);
      }
      if (wanted && pause) timer = setTimeout(queue, 1000 * pause);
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
  const { data, error, at, reload } = state;
  if (data == null && !error) return html`<p class="waiting" role="status">${waiting}</p>`;
  return html`
    ${
      error &&
      html`
      <${Notice} tone="bad" title=${data == null ? "This could not be loaded" : `This is out of date: it is from ${clock(at)}`}>
        <p>${error.message}${isOutage(error) && " The page keeps trying."}</p>
        ${!isOutage(error) && html`<button onClick=${reload}>Try again</button>`}
      <//>`
    }
    ${data != null && html`<${Aging} state=${state}>${children(data)}<//>`}`;
}

/** The cards inside it say how old they are, and lose their colours, while `state` cannot be renewed. */
export function Aging({ state: { error, at }, children }) {
  const outer = useContext(Age);
  return html`<${Age.Provider} value=${error ? at : outer}>${children}<//>`;
}

/** `title` says what was not done, which is not known of a write that got no answer. */
export function Failure({ error, title }) {
  if (!error) return null;
  return html`<${Notice} tone="bad" title=${error.code === "unknown" ? "There was no answer" : title}><p>${error.message}</p><//>`;
}
