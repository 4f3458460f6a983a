// The bar above every page, and the choice of page by the address's fragment.

import { forgetSession, get } from "./api.js";
import { useLoad } from "./loading.js";
import { useSession } from "./session.js";
import { html, useEffect, useState } from "./ui.js";

const SIMULATED = "simulated-"; // How `demur demo` starts the refs of its parts.

function useFragment() {
  const [fragment, setFragment] = useState(location.hash);
  useEffect(() => {
    const follow = () => setFragment(location.hash);
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return fragment.replace(/^#\/?/, "").split("/");
}

async function isSimulated() {
  const { decisions } = await get("decisions", { order: "desc", limit: 10 });
  return decisions.some(({ ref }) => ref?.startsWith(SIMULATED));
}

export function Shell({ pages }) {
  const { name, role } = useSession();
  const [path, argument] = useFragment();
  const simulated = useLoad(isSimulated, "", 5);
  const { title, Page } = pages.find((page) => page.path === path) ?? pages[0];
  useEffect(() => {
    document.title = `${title} · demur`;
  }, [title]);
  function signOut() {
    forgetSession();
    location.reload(); // So that nothing of this person's stays in memory either.
  }
  return html`
    <header class="bar">
      <span class="brand"><img src="static/console/icon.svg" alt="" />demur</span>
      <nav aria-label="Pages">
        ${pages.map(
          (page) => html`
          <a href="#/${page.path}" aria-current=${page.title === title ? "page" : null}>${page.title}</a>`,
        )}
      </nav>
      ${simulated.data && html`<span class="simulated">Simulated parts and inspections</span>`}
      <a href="docs">API</a>
      ${name && html`<span class="quiet">${name} (${role})</span><button onClick=${signOut}>Sign out</button>`}
    </header>
    <main><h1 class="unseen">${title}</h1><${Page} argument=${argument} /></main>`;
}
