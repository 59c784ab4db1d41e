// The banner over the made-up example. Its button saves a newcomer 300 answers.

import { go } from "./address.js";
import { call, events, post, refresh, state } from "./api.js";
import { h, put, reporting } from "./dom.js";
import { Trail } from "./trail.js";
import { announce } from "./undo.js";

const ABOUT = "This example is made up: the shop, its messages, and any answers that are filled in.";
const FILLS = [
  { kind: "informative", counted: "labelled", title: "Fill in made-up answers", next: "label?mode=audit" },
  { kind: "audit", counted: "audited", title: "Fill in a made-up audit", next: "report" },
];

let following = new AbortController();

/** The banner's content, which follows the project. */
export function exampleBanner() {
  const text = h("span", ABOUT);
  if (!state.is_owner) return text;
  const place = h("span");
  let offered = null;

  function draw() {
    if (!state.is_example) return;
    const { project, example_aims: aims } = state;
    const hasTags = project.tags.length > 0;
    const due = hasTags && FILLS.find(({ kind, counted }) => project[counted] < aims[kind]);
    if (due === offered || place.querySelector("button:disabled")) return;
    offered = due;
    put(place, due && fillButton(due, draw));
    place.hidden = !due;
  }

  following.abort();
  following = new AbortController();
  events.addEventListener("state", draw, { signal: following.signal });
  draw();
  const own = h("button", { onclick: reporting(leave) }, "Start your own project");
  return h(".row", { style: { justifyContent: "center" } }, text, place, own); // it wraps on a phone
}

async function leave() {
  await call("DELETE", "example");
  await refresh();
  go(""); // or the new project would open on the example's last screen
}

function fillButton({ kind, title, next }, afterwards) {
  async function fill() {
    button.disabled = true;
    put(button, "Filling in…");
    try {
      const entry = await post("example/answers", { kind });
      new Trail().hold(null); // the item that was open has gone back
      await refresh();
      go(next);
      announce(entry);
    } finally {
      button.disabled = false;
      put(button, title);
      afterwards();
    }
  }
  const button = h("button", { onclick: reporting(fill) }, title);
  return button;
}
