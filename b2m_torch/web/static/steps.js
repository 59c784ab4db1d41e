// What to do next, as far as that can be told with no model. Quality goes on from there.

import { events, state } from "./api.js";
import { h, put } from "./dom.js";

export const STEPS = { informative: "Label more", audit: "Answer an audit", review: "Review them", hunt: "Hunt that tag", download: "Download the tagged file" };

/** An element that follows the project. While the step is `current`, it has `otherwise`. */
export function nextLine(signal, current, otherwise) {
  const line = h("p.next-line");
  let drawn;
  function draw() {
    const { first_step: step, tags } = state.project ?? {};
    if (drawn === (drawn = JSON.stringify([step, tags?.length]))) return;
    const link = (screen, text) => h("a", { href: `#${screen}` }, text);
    line.classList.toggle("muted", step?.action === current);
    if (!tags?.length) put(line, "Next: ", state.is_owner ? [link("themes", "find themes"), " to make tags of, or add your own."] : "the owner adds tags.");
    else if (step && step.action === current) put(line, otherwise);
    else if (step && step.action !== "download") put(line, "Next: ", link(`label?mode=${step.action}`, STEPS[step.action].toLowerCase()), `. ${step.why}`);
    else if (step) put(line, "Next: ", link("quality", "download the tagged file"), ", or ", link("report", "get the report"), `. ${step.why}`);
    else put(line, "Next: ", link("quality", "see the quality"), ", which says whether more answers would help.");
  }
  events.addEventListener("state", draw, { signal });
  draw();
  return line;
}
