// The screen of what this person has done, where any entry can be undone and redone.

import { post, state } from "./api.js";
import { busy, empty, failedLoad, h, heading, number, put, reporting, select } from "./dom.js";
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
      placeholder: "Search for a tag, an id or a phrase",
      "aria-label": "Search",
      oninput: () => this.loadSoon(),
    });
    this.place = h(".panel.flush", busy("Loading"));
    this.rows = new Map(); // by request
    this.nLoads = 0;
    this.load(0);
  }

  elements() {
    const about =
      "What you have done on this page, the latest first. You can undo an entry whatever came after it, unless that has replaced it.";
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
    this.wanted = { kind: this.kind.value || null, phrase: this.search.value, offset };
    const page = await post("history", this.wanted).catch((error) => error);
    if (own !== this.nLoads) return;
    this.place.ariaBusy = false;
    put(this.place, page instanceof Error ? failedLoad(page) : this.list(page, offset));
  }

  /** The rows stay where they are, so that the next click lands where it was aimed. */
  async follow({ request, way }) {
    const row = this.rows.get(request);
    row?.show(way === "undo");
    row?.glance.start(row.element);
    const page = await post("history", this.wanted).catch(() => null);
    for (const entry of page?.entries ?? []) this.rows.get(entry.request)?.showWhyVoid(entry.why_void);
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
    return [h("ul.results.history", elements), paging];
  }
}

class Row {
  constructor(entry) {
    this.entry = entry;
    this.button = h("button.turn", { onclick: reporting(() => this.press()) });
    this.glance = new Glance(() => {
      this.button.ariaDisabled = this.glance.isRunning;
    });
    this.badge = h("span.chip.unsure");
    this.open = this.openLink();
    const time = new Date(entry.time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
    const about = h(
      ".grow",
      h("p", h("bdi.words", entry.words), " ", this.badge),
      entry.text ? h("p.muted.small.clipped", entry.text) : null,
    );
    const actions = h(".row", this.open, h("time.muted.small", { datetime: entry.time }, time), this.button);
    this.element = h("li", { "data-request": entry.request }, about, actions);
    this.whyVoid = entry.why_void;
    this.show(entry.is_undone);
  }

  /** The button changes its meaning, so a press that was aimed at the old one is ignored. */
  async press() {
    if (!this.glance.isTooSoon) await turn(this.entry, this.isUndone ? "redo" : "undo");
  }

  openLink() {
    const { item } = this.entry;
    if (!this.entry.can_open) return null;
    const href = `#label?${new URLSearchParams({ item, from: "history" })}`;
    return h("a.button.quiet", { href, "aria-label": `Open ${item}` }, "Open");
  }

  show(isUndone) {
    this.isUndone = isUndone;
    const text = isUndone ? "Redo" : "Undo";
    put(this.button, text);
    this.button.ariaLabel = `${text}: ${this.entry.words}`;
    this.element.classList.toggle("undone", isUndone);
    this.showWhyVoid(this.whyVoid);
  }

  /** An entry that is not undone may still have no effect any more, and then says why. */
  showWhyVoid(why) {
    this.whyVoid = why;
    const text = this.isUndone ? "undone" : why;
    put(this.badge, text);
    this.badge.hidden = !text;
  }
}
