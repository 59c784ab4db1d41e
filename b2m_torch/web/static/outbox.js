// Answers wait in the browser's storage until the server has them on disk. It takes each request's id once.

import { KEY } from "./address.js";
import { call, events, pause } from "./api.js";

const PREFIX = `b2m-outbox ${KEY?.slice(0, 6)} `; // another link's answers are not this one's to send
export const outbox = { waiting: 0, problem: "" };
let queue = Promise.resolve();

export function newRequest() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (n) => n.toString(16).padStart(2, "0")).join("");
}

/** Gives the reply once there is one, however long that takes. It fails only if the server refuses for good. */
export function send(path, body) {
  const name = `${PREFIX}${Date.now()} ${newRequest()}`;
  localStorage.setItem(name, JSON.stringify({ path, body }));
  return enqueue(name, { path, body });
}

/** What a closed or reloaded tab has left behind. Gives the messages of any that were refused. */
export async function sendLeftovers() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX)).sort();
  const results = await Promise.allSettled(names.map((name) => enqueue(name, JSON.parse(localStorage.getItem(name)))));
  return results.filter((result) => result.reason).map((result) => result.reason.message);
}

function enqueue(name, letter) {
  change({ waiting: outbox.waiting + 1 });
  const sent = queue.then(() => deliver(letter)).finally(() => {
    localStorage.removeItem(name);
    change({ waiting: outbox.waiting - 1, problem: "" });
  });
  queue = sent.catch(() => {});
  return sent;
}

async function deliver({ path, body }) {
  for (;;) {
    try {
      return await call("POST", path, body, { seconds: 10 });
    } catch (error) {
      if (error.isFinal) throw error;
      change({ problem: error.message });
      await pause(1);
    }
  }
}

function change(fields) {
  Object.assign(outbox, fields);
  events.dispatchEvent(new Event("connection"));
}
