// Requests to the service. Paths are relative, so that a proxy may put it under a prefix.

const KEY = "demur.key";
// Without a time-out, a hung connection would leave old figures looking current.
export const READ_MS = 15_000;
export const WORK_MS = 4_500_000; // Training everything again may take an hour.
const SOLVE_MS = 660_000;
const SLOW_READS = ["model/report", "statement"];

let keyRefused = () => {};

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(KEY, key);

/** With the key go its owner's name and draft. */
export const forgetSession = () => sessionStorage.clear();

/** `listener` hears when a key that was good stops being so. */
export function onKeyRefused(listener) {
  keyRefused = listener;
}

/** A problem document, as an exception. */
export class Problem extends Error {
  constructor(facts) {
    super(facts.detail);
    Object.assign(this, facts);
  }
}

export const get = (path, params) => send("GET", path, { params });

/** A POST that stores nothing. */
export const ask = (path, body, params) => send("POST", path, { body, params });

/** A picture, as an address that an <img> can use. An <img> cannot send a key itself. */
export const getPicture = async (path) => URL.createObjectURL(await send("GET", path, {}));

/** Every item of a list that pages by `after` and `next`. */
export async function getAll(path, member, params = {}) {
  const items = [];
  for (let after = params.after ?? 0; ; ) {
    const page = await get(path, { ...params, after, limit: 1000 });
    items.push(...page[member]);
    if (page[member].length < 1000) return items;
    after = page.next;
  }
}

export async function send(method, path, { body, params, headers = {}, signal }) {
  const url = params ? `${path}?${new URLSearchParams(params)}` : path;
  if (hasKey()) headers = { ...headers, Authorization: `Bearer ${sessionStorage.getItem(KEY)}` };
  signal ??= AbortSignal.timeout(
    method === "GET" && !SLOW_READS.includes(path) ? READ_MS : SOLVE_MS,
  );
  let response, text;
  try {
    response = await fetch(url, {
      method,
      headers,
      signal,
      body: JSON.stringify(body),
      cache: "no-store",
    });
    if (response.ok && response.headers.get("Content-Type")?.startsWith("image/"))
      return await response.blob();
    text = await response.text();
  } catch {
    throw new Problem({ code: "unreachable", detail: "The service does not answer." });
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  if (response.ok) return isJson && text ? JSON.parse(text) : text;
  if (response.status === 401 && path !== "whoami") keyRefused();
  const { status } = response;
  throw new Problem(
    isJson ? JSON.parse(text) : { status, detail: `The service answered ${status}.` },
  );
}
