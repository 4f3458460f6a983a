// Asks for a key, which is kept until the tab closes.

import { forgetSession, hasKey, keepKey } from "./api.js";
import { Form, Notice, TextField } from "./components.js";
import { html, useState } from "./ui.js";

export function SignIn({ onKey, refusal }) {
  const [key, setKey] = useState("");
  const fault =
    refusal ??
    (hasKey() &&
      "This key is unknown, or has been revoked. Nothing is recorded until you sign in again.");
  function submit() {
    forgetSession();
    keepKey(key.trim());
    onKey();
  }
  return html`<main class="sign-in">
    <${Form} class="card" onSubmit=${submit}>
      <h1>Sign in to demur</h1>
      <p class="quiet">This line needs a key. Whoever runs it makes one with <code>demur keys create</code>.</p>
      ${fault && html`<${Notice} tone="bad"><p>${fault}</p><//>`}
      <${TextField} label="API key" type="password" value=${key} onText=${setKey} required autofocus
        pattern="\\s*[!-~]+\\s*" title="A key has only plain letters, digits and signs." />
      <button class="main">Sign in</button>
    <//>
  </main>`;
}
