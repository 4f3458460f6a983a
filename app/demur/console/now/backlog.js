// How long the review queue is, and how old.

import { get } from "../core/api.js";
import { Card } from "../core/components.js";
import { Loaded, useLoad } from "../core/loading.js";
import { html } from "../core/ui.js";
import { count, duration } from "../core/words.js";

export function Backlog() {
  return html`<${Card} title="Review queue" aside=${html`<a href="#/review">Work on it</a>`}>
    <${Loaded} state=${useLoad(() => get("reviews"), "", 5)}>${(queue) => html`<${QueueTiles} queue=${queue} />`}<//>
  <//>`;
}

export function QueueTiles({ queue: { waiting, audits, rechecks, oldest_seconds: age } }) {
  const tiles = [
    ["Waiting", count(waiting)],
    ["Audits among them", count(audits)],
    ["Oldest", age === null ? "–" : duration(age)],
  ];
  if (rechecks) tiles.push(["For a second look", count(rechecks)]);
  return html`<dl class="tiles">${tiles.map(([words, figure]) => html`<div><dt>${words}</dt><dd>${figure}</dd></div>`)}</dl>`;
}
