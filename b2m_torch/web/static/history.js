// The screen of what this person has done, where any entry can be undone and redone.

import { post, state } from "./api.js";
import { busy, empty, failure, h, heading, number, put, reporting, select } from "./dom.js";
import { Glance } from "./haste.js";
import { onTurn, turn } from "./undo.js";

const KINDS = [
  ["", "Everything"],
  ["answers", "Answers"],
  ["many", "Many items at once"],
  ["checks", "Checks"],
];
const OWNERS_KINDS = [
  ["tags", "Tags and themes"],
  ["items", "Added items"],
  ["model", "LLM and fine-tuning"],
  ["settings", "Settings"],
];
const TYPING_MS = 200;

export function historyScreen(parameters, signal) {
  const screen = new HistoryScreen(parameters.get("kind"));
  onTurn(signal, (turned) => screen.follow(turned));
  return screen.elements();
}

class HistoryScreen {
  constructor(kind) {
    const kinds = state.is_owner ? [...KINDS, ...OWNERS_KINDS] : KINDS;
    this.kind = select(kinds, kind, { "aria-label": "Kind", onchange: () => this.load(0) });
    this.search = h("input.grow", {
      type: "search",
      placeholder: "Search for a tag or an item's id",
      "aria-label": "Search",
      oninput: () => this.loadSoon(),
    });
    this.place = h(".panel.flush", busy("Loading"));
    this.rows = new Map(); // by request
    this.nLoads = 0;
    this.load(0);
  }

  elements() {
    const about = "What you have done on this page, the latest first. You can undo any entry, and redo it.";
    return [heading("History", about), h(".row.filters", this.search, this.kind), this.place];
  }

  loadSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.load(0), TYPING_MS);
  }

  async load(offset) {
    this.nLoads += 1;
    const own = this.nLoads;
    this.place.ariaBusy = true;
    const wanted = { kind: this.kind.value || null, phrase: this.search.value, offset };
    const page = await post("history", wanted).catch((error) => error);
    if (own !== this.nLoads) return;
    this.place.ariaBusy = false;
    put(this.place, page instanceof Error ? failure(page) : this.list(page, offset));
  }

  /** The rows stay where they are, so that the next click lands where it was aimed. */
  follow({ request, way }) {
    const row = this.rows.get(request);
    row?.show(way === "undo");
    row?.glance.start(row.element);
  }

  list(page, offset) {
    this.rows = new Map(page.entries.map((entry) => [entry.request, new Row(entry)]));
    if (!page.total) {
      const isFiltered = this.kind.value || this.search.value;
      if (isFiltered) return empty("No entry matches", "Try another kind, or a shorter phrase.");
      return empty("Nothing yet", "Your answers and changes will be listed here.");
    }
    const end = offset + page.entries.length;
    const pageButton = (text, start, disabled) =>
      h("button", { disabled, onclick: () => this.load(start).then(() => scrollTo(0, 0)) }, text);
    const elements = [...this.rows.values()].map((row) => row.element);
    const paging = h(
      ".row.end",
      h("span.muted.grow", `${number(offset + 1)} to ${number(end)} of ${number(page.total)}`),
      pageButton("Newer", Math.max(offset - page.page_size, 0), offset === 0),
      pageButton("Older", end, end >= page.total),
    );
    return [h("ul.results.entries", elements), paging];
  }
}

class Row {
  constructor(entry) {
    this.entry = entry;
    this.button = h("button.turn", { onclick: reporting(() => this.press()) });
    this.glance = new Glance(() => {
      this.button.ariaDisabled = this.glance.isRunning;
    });
    this.badge = h("span.badge", "undone");
    const time = new Date(entry.time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
    const about = h(
      ".grow",
      h("p", h("bdi.words", entry.words), " ", this.badge),
      entry.text ? h("p.muted.small.clipped", entry.text) : null,
      h("time.muted.small", { datetime: entry.time }, time),
    );
    this.element = h("li", { "data-request": entry.request }, about, h(".row", this.openLink(), this.button));
    this.show(entry.is_undone);
  }

  /** The button changes its meaning, so a press that was aimed at the old one is ignored. */
  async press() {
    if (!this.glance.isTooSoon) await turn(this.entry, this.isUndone ? "redo" : "undo");
  }

  openLink() {
    const { item } = this.entry;
    if (item === undefined) return null;
    const href = `#label?${new URLSearchParams({ item, from: "history" })}`;
    return h("a.button.quiet", { href, "aria-label": `Open ${item}` }, "Open");
  }

  show(isUndone) {
    this.isUndone = isUndone;
    const text = isUndone ? "Redo" : "Undo";
    put(this.button, text);
    this.button.ariaLabel = `${text}: ${this.entry.words}`;
    this.badge.hidden = !isUndone;
    this.element.classList.toggle("undone", isUndone);
  }
}
