// Long work on the server: its progress, and a button that stops it.

import { call, get, pause } from "./api.js";
import { h, reporting } from "./dom.js";

/** Calls `draw` whenever the job at `path` has changed, until the screen is left. Gives a function that looks at once. */
export function watch(path, signal, draw) {
  let drawn;
  async function look() {
    const job = await get(path);
    if (drawn !== (drawn = JSON.stringify(job))) draw(job);
  }
  (async () => {
    while (!signal.aborted) await look().catch(() => {}).then(() => pause(0.7));
  })();
  return look;
}

/** The same elements for a whole run, so that Stop keeps its focus and cannot vanish under a click. */
export function progress(path, then) {
  const [bar, text] = [h("progress", { "aria-label": "Progress" }), h("span.grow")];
  const element = h(".stack", { hidden: true }, bar, h(".row", text, h("button", { onclick: reporting(() => call("DELETE", path).then(then)) }, "Stop")));
  element.show = (job, title) => {
    element.hidden = !job.is_running;
    const [step, share] = job.progress ?? [];
    if (share == null) bar.removeAttribute("value");
    else bar.value = share;
    text.textContent = `${[...new Set([title, step])].filter(Boolean).join(". ")}. You can go on labelling meanwhile.`;
  };
  return element;
}
