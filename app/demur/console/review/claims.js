// Who this inspector is, and the part that is theirs for now.

import { ask } from "../core/api.js";
import { newKey } from "../core/saving.js";
import { useSession } from "../core/session.js";
import { useEffect, useState } from "../core/ui.js";

const [NAME, SCREEN] = ["demur.inspector", "demur.screen"];

/** `name` is as it is being typed. Claims go by `holder`, which changes only at `settle`. */
export function useInspector() {
  const { name: keyName, mayReview } = useSession();
  const [name, setName] = useState(sessionStorage.getItem(NAME) ?? "");
  const [settled, setSettled] = useState(name);
  if (!sessionStorage.getItem(SCREEN)) sessionStorage.setItem(SCREEN, newKey().slice(0, 4));
  // Several people may share a key, so one who gives no name is known by their screen.
  const holder = settled.trim() || `${keyName ?? "Somebody"} at screen ${sessionStorage.getItem(SCREEN)}`;
  const claim = async (wish) => (await ask("reviews/claim", { by: holder, ...wish })).decisions[0];
  useEffect(() => sessionStorage.setItem(NAME, name), [name]);
  useEffect(() => () => mayReview && claim({ limit: 0 }).catch(() => {}), [holder]);
  return { name, setName, settle: () => setSettled(name), holder, claim };
}
