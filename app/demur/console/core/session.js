// Who is at the console. The service enforces roles; this only hides what would be refused.

import { createContext, useContext } from "./ui.js";

export const Session = createContext(null);

export function useSession() {
  const { name, role } = useContext(Session);
  const mayOperate = role === "operate";
  return { name, role, mayOperate, mayReview: mayOperate || role === "review" };
}
