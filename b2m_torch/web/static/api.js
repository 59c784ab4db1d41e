// Requests to the server, and what the page knows of it.

import { KEY } from "./address.js";

export const events = new EventTarget(); // "state" and "connection"
export const state = { isGone: false };

/** A reply that says no. With `isFinal`, asking again would not help. */
export class Refusal extends Error {
  constructor(status, message, part) {
    super(message);
    this.part = part; // of a form
    this.status = status;
    this.isStale = status === 409;
    this.isFinal = status < 500 && status !== 401;
  }
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

function setGone(isGone) {
  if (state.isGone === isGone) return;
  state.isGone = isGone;
  events.dispatchEvent(new Event("connection"));
}

// A browser opens only a few connections, so slow figures for a screen that was left must not keep an answer waiting.
const SLOW_FIGURES = /^(quality|curve|splits|shares|report)\b/;
let leaving = new AbortController();

/** Ends the screen that is shown. Gives the signal that fires when the next one is left. */
export function leaveScreen() {
  leaving.abort();
  leaving = new AbortController();
  return leaving.signal;
}

export async function call(method, path, body, { seconds } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = { Authorization: `Bearer ${KEY}`, ...(isJson && { "Content-Type": "application/json" }) };
  if (state.project) headers["X-Project"] = encodeURIComponent(state.project.name); // the one that the request is meant for
  const left = SLOW_FIGURES.test(path) ? leaving.signal : null;
  const signal = seconds ? AbortSignal.timeout(1000 * seconds) : left;
  let reply, content;
  try {
    reply = await fetch(`api/${path}`, { method, headers, signal, body: isJson ? JSON.stringify(body) : body });
    content = await (reply.headers.get("Content-Type") === "application/json" ? reply.json() : reply.blob());
  } catch {
    reply = null;
  }
  if (left?.aborted) throw new Error("That was cancelled, as you left its screen.");
  setGone(!reply || [502, 504].includes(reply.status)); // a proxy answers so for a server that is gone
  if (state.isGone) throw new Error("The server cannot be reached.");
  if (!reply.ok) throw new Refusal(reply.status, content.detail ?? `The server failed, with status ${reply.status}.`, reply.headers.get("X-Part"));
  return content;
}

export const get = (path, query = {}) => call("GET", `${path}?${new URLSearchParams(query)}`);
export const post = (path, body = {}) => call("POST", path, body);

let latest = 0;

export async function refresh() {
  const own = ++latest;
  const fresh = await call("GET", "state", undefined, { seconds: 20 });
  if (own < state.asOf) return; // a later reply has overtaken it
  Object.assign(state, fresh, { asOf: own });
  events.dispatchEvent(new Event("state"));
}

export const tags = () => state.project.tags;
export const tagName = (id) => tags().find((tag) => tag.id === id)?.name;
export const groups = () => Map.groupBy(tags().filter((tag) => tag.group), (tag) => tag.group);
export const tagOptions = () => tags().map((tag) => [tag.id, tag.name]).sort((a, b) => a[1].localeCompare(b[1]));
