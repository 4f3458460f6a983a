// Who this inspector is, and the part that is theirs for now.

import { READ_MS, send } from "../core/api.js";
import { newKey } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { useEffect, useState } from "../core/ui.js";
import { wasScanned } from "./typing.js";

const [NAME, SCREEN] = ["demur.inspector", "demur.screen"];

let turn = Promise.resolve();

/** One at a time, since each replaces the last. */
function inTurn(wish) {
  const answer = turn.then(() =>
    send("POST", "reviews/claim", { body: wish, signal: AbortSignal.timeout(READ_MS) }),
  );
  turn = answer.catch(() => {});
  return answer;
}

/** `name` is as it is being typed. Claims go by `holder`, which changes only at `settle`. */
export function useInspector() {
  const { name: keyName, mayReview } = useSession();
  const [name, setName] = useState(sessionStorage.getItem(NAME) ?? "");
  const [settled, setSettled] = useState(name);
  if (!sessionStorage.getItem(SCREEN)) sessionStorage.setItem(SCREEN, newKey().slice(0, 4));
  // Several people may share a key, so one who gives no name is known by their screen.
  const screen = sessionStorage.getItem(SCREEN);
  const holder = settled || `${keyName ?? "Somebody"} at screen ${screen}`;
  const nameless = keyName ? null : `Somebody at screen ${screen}`; // A claim and a second look need some name.
  const claim = (wish) => inTurn({ by: settled || nameless, screen, ...wish });
  async function settle({ target }) {
    await wasScanned();
    setSettled(target.value.trim());
  }
  useEffect(() => sessionStorage.setItem(NAME, settled), [settled]);
  useEffect(() => () => mayReview && claim({ limit: 0 }).catch(() => {}), [holder]);
  return { name, setName, settle, holder, nameless, claim };
}
