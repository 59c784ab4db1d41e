// Building blocks. Strings only ever become text nodes, so users' text cannot become markup.

import { linkTo } from "./address.js";
import { Glance } from "./haste.js";

const PROPERTIES = new Set(["value", "checked", "disabled", "hidden", "selected"]);

/** h("button.primary", { onclick }, "Save"). Children that are null or false are left out. */
export function h(selector, ...rest) {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name || "div");
  if (classes.length) element.classList.add(...classes);
  if (name === "button") element.type = "button";
  return filled(element, rest);
}

export const svg = (name, ...rest) => filled(document.createElementNS("http://www.w3.org/2000/svg", name), rest);

function filled(element, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  put(element, rest);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on") || PROPERTIES.has(name)) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "href" && value.startsWith("#")) element.href = linkTo(value.slice(1));
    else if (value != null) element.setAttribute(name, value);
  }
  return element;
}

export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
}

export const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[_\s]+/g, " ").trim();
export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const key = (name) => h("kbd", { "aria-hidden": "true" }, name);
export const field = (title, control) => h("label.field", h("span", title), control);
export const chip = (text, kind = "given") => h(`bdi.chip.${kind}`, text);
export const busy = (text) => h(".empty", { role: "status" }, h("span.spinner"), h("p", text));
export const empty = (title, text, ...more) => h(".empty", h("h2", title), h("p", text), more);
export const failure = (error) => h("p.error", { role: "alert" }, error.message);
export const panel = (title, ...content) => h("section.panel", h("h2", title), content);
export const heading = (title, text, ...more) => h(".heading", h("div", h("h1", title), h("p.muted", text)), more);

/** `options` are pairs of a value and its text. */
export function select(options, value, attributes = {}) {
  return h("select", attributes, options.map(([own, text]) => h("option", { value: own, selected: own === value }, text)));
}

export function table(titles, rows) {
  const head = h("thead", h("tr", titles.map((title) => h("th", { scope: "col" }, title))));
  const row = ([first, ...cells]) => h("tr", h("th", { scope: "row" }, first), cells.map((cell, n) => h("td", { "data-title": cells.length > 1 && typeof titles[n + 1] === "string" ? titles[n + 1] : null }, cell)));
  return h(".scroller", h("table", head, h("tbody", rows.map(row))));
}

/** Of something that a screen needs. Unless the server has refused it, drawing the screen anew may help. */
export function failedLoad(error) {
  const again = h("button", { onclick: () => dispatchEvent(new Event("hashchange")) }, "Try again");
  return error.status ? failure(error) : h(".empty", failure(error), again);
}

/** An element that shows a wait, and then what `draw` makes of the promise's result. */
export function loading(text, promise, draw) {
  const place = h("div", busy(text));
  promise.then((result) => put(place, draw(result))).catch((error) => put(place, failedLoad(error)));
  return place;
}

let toastTimer;

export function toast(...content) {
  const place = document.querySelector("#toast");
  put(place, h("div", content));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => put(place), 8000);
}

/** A handler whose failure is shown. */
export const reporting = (action) => (...given) => action(...given).catch((error) => toast(error.message));

/**
 * A dialog that stays open, with the message, until `action` succeeds or it is cancelled.
 * One with `isDanger` takes no yes before it can be read, as it may come late, under a click that was meant for the screen.
 */
export function ask({ title, content, confirm, isDanger, action }) {
  const message = h("div");
  const submit = h(isDanger ? "button.danger" : "button.primary", { type: "submit" }, confirm);
  const cancel = h("button.cancel", { onclick: () => dialog.close() }, "Cancel");
  const glance = new Glance(() => (submit.ariaDisabled = glance.isRunning));
  const onsubmit = async (event) => {
    event.preventDefault();
    if (glance.isTooSoon) return;
    submit.disabled = true;
    try {
      await action();
      dialog.close();
    } catch (error) {
      if (dialog.open) put(message, failure(error));
    }
    submit.disabled = false;
  };
  const form = h("form", { onsubmit }, h("h2", title), content, message, h(".row.end", cancel, submit));
  const onclose = () => {
    dialog.remove();
    restoreCaret();
  };
  const dialog = h("dialog", { "aria-label": title, onclose }, form);
  document.body.append(dialog);
  dialog.showModal();
  if (isDanger) glance.start(dialog);
  return dialog;
}

/** After a dialog, Chromium can give a field its focus back without a caret, so that it takes no letters. */
function restoreCaret() {
  const { activeElement } = document;
  if (!activeElement?.matches("input, textarea")) return;
  activeElement.blur();
  activeElement.focus();
}

/** For a dialog that a slip may have opened: one more Enter then closes it. */
export const focusCancel = () => document.querySelector("dialog[open]:last-of-type .cancel").focus();

export function saveAs(file, name) {
  const link = h("a", { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
