// Finds out who is asking, and shows the page that the address names.

import { get, onKeyRefused } from "./core/api.js";
import { Loaded, useLoad } from "./core/loading.js";
import { Saves } from "./core/saving.js";
import { Session } from "./core/session.js";
import { Shell } from "./core/shell.js";
import { SignIn } from "./core/sign_in.js";
import { html, render, useEffect, useState } from "./core/ui.js";
import { HistoryPage } from "./history/page.js";
import { LimitsPage } from "./limits/page.js";
import { ModelPage } from "./model/page.js";
import { NowPage } from "./now/page.js";
import { ReviewPage } from "./review/page.js";

function pagesFor(role) {
  return [
    { path: "", title: "Now", Page: NowPage },
    {
      path: "limits",
      title: role === "operate" ? "Change limits" : "Try limits",
      Page: LimitsPage,
    },
    { path: "history", title: "History", Page: HistoryPage },
    { path: "review", title: "Review", Page: ReviewPage },
    { path: "model", title: "Model", Page: ModelPage },
  ];
}

function Console() {
  const [attempt, setAttempt] = useState(0);
  const again = () => setAttempt((count) => count + 1);
  const caller = useLoad(() => get("whoami"), attempt);
  useEffect(() => onKeyRefused(again), []);

  if (caller.error?.code === "unauthenticated") return html`<${SignIn} onKey=${again} />`;
  if (caller.data?.role === "predict") {
    const refusal = "This key may only predict. The console needs one that may read.";
    return html`<${SignIn} onKey=${again} refusal=${refusal} />`;
  }
  return html`<${Loaded} state=${caller}>${(who) => html`
    <${Session.Provider} value=${who}>
      <${Shell} pages=${pagesFor(who.role)} />
    <//>`}
  <//>`;
}

render(html`<${Console} /><${Saves} />`, document.body);
