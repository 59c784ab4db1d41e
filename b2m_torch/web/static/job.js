// Long work on the server: its progress, and a button that stops it.

import { get, pause } from "./api.js";
import { h, reporting } from "./dom.js";
import { asSeen } from "./seen.js";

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
  let isStopping = false; // only a job that waits for replies ever is
  let send; // to the run that is shown
  const stop = h("button", { onclick: reporting(() => send("DELETE", `${path}?at_once=${isStopping}`).then(then)) });
  const element = h(".stack", { hidden: true }, bar, h(".row", text, stop));
  element.show = (job, title) => {
    send = asSeen(job.seen, then);
    element.hidden = !job.is_running;
    const [step, share] = job.progress ?? [];
    if (share == null) bar.removeAttribute("value");
    else bar.value = share;
    isStopping = Boolean(job.is_stopping);
    stop.textContent = isStopping ? "Stop at once" : "Stop";
    const [start, end] = isStopping ? ["Stopping", "It waits for the replies that are paid for"] : [title, "You can go on labelling meanwhile"];
    text.textContent = `${[...new Set([start, step, end])].filter(Boolean).join(". ")}.`;
  };
  return element;
}
