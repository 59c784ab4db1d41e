// All can be taken back, and that too. An `entry` is the server's record of one action, named by its `request`.

import { events, refresh } from "./api.js";
import { ask, focusCancel, h, reporting, toast } from "./dom.js";
import { isUndo } from "./keys.js";
import { send } from "./outbox.js";

const TEXT_FIELDS = "textarea, input:not([type=checkbox], [type=range])";

const underWay = new Set(); // requests whose undo or redo has had no reply yet

/** Says what was just done, with a button that undoes that and nothing else. */
export function announce(entry, ...more) {
  const undoButton = entry.request && h("button", { onclick: reporting(() => turn(entry, "undo")) }, "Undo");
  toast(h("span", h("bdi", entry.words), ". ", more), undoButton);
}

/** `redraw` gets the `request` and the `way` after each undo or redo by a button, until the screen is left. */
export function onTurn(signal, redraw) {
  events.addEventListener("turn", (event) => redraw(event.detail), { signal });
}

/** What the server has replied to an undo or a redo, in words. */
export function outcomeOf(reply, way) {
  if (!reply) return "Undone. That step had stored nothing.";
  return `${way === "undo" ? "Undone" : "Redone"}: ${reply.words}. ${reply.remark ?? ""}`.trim();
}

/** `way` is "undo" or "redo". If later work would go too, it asks first. */
export async function turn({ request }, way, agreed = "") {
  if (underWay.has(request)) return; // people press again when the server is slow
  underWay.add(request);
  const reply = await send(way, { request, agreed }).finally(() => underWay.delete(request));
  if (reply?.question) return askFirst(reply);
  await refresh().catch(() => {});
  events.dispatchEvent(new CustomEvent("turn", { detail: { request, way } }));
  const [text, back] = way === "undo" ? ["Redo", "redo"] : ["Undo", "undo"];
  const backButton = reply && h("button", { onclick: reporting(() => turn({ request }, back)) }, text);
  toast(h("bdi", outcomeOf(reply, way)), backButton);
}

function askFirst(entry) {
  const content = [
    h("p", h("bdi", entry.words), "."),
    h("p.warning", entry.question, " Redo, in History, brings it all back."),
  ];
  const action = () => turn(entry, "undo", entry.question);
  ask({ title: "Undo this?", content, confirm: "Undo it", isDanger: true, action });
  focusCancel();
}

/** Labelling has an undo of its own. Elsewhere Ctrl+Z does what the message's Undo does, if that is in sight. */
function undoByKey(event) {
  const button = [...document.querySelectorAll("#toast button")].find((own) => own.textContent === "Undo");
  const isOthers = document.querySelector(".stage, .checking, dialog[open]") || event.target.matches(TEXT_FIELDS);
  if (!isUndo(event) || !button || isOthers) return;
  event.preventDefault();
  button.click();
}

document.addEventListener("keydown", undoByKey);
