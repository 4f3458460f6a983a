// Preact, with templates in place of a build step. A value in a template is always text.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export { createContext, render } from "../vendor/preact.js";
export * from "../vendor/preact-hooks.js";
export const html = htm.bind(h);
