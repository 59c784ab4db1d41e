// The links between the modes of labelling.

import { h } from "./dom.js";

const TITLES = {
  informative: "Most informative",
  hunt: "Hunt a tag",
  audit: "Audit",
  review: "Review",
  check: "Check",
};

export function modeLinks(current) {
  const links = Object.entries(TITLES).map(([kind, title]) =>
    h("a", { href: `#label?mode=${kind}`, "aria-current": kind === current ? "true" : null }, title),
  );
  return h(".segments", { role: "group", "aria-label": "Mode" }, links);
}

/** The Check mode's address, with no "#". */
export function checkAddress(precision, isWorkingOff = false) {
  return `label?mode=check&precision=${precision}${isWorkingOff ? "&rest" : ""}`;
}
