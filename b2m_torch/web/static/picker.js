// The list of tags beside an item: their order, a filter, and their keys.

import { groups, state, tags } from "./api.js";
import { chip, h, key, percent, plain, put, toast } from "./dom.js";
import { allowAgain } from "./haste.js";
import { keyOf } from "./keys.js";
import { Marks, tagsInView } from "./marks.js";
import { quoteView } from "./passages.js";

const MOST_ROWS = 120;
const DIGITS = 9; // with no more tags than these, each keeps its place and so its digit
const FEW = 4; // of a long group, so that the next one is in view too
const STATES = { present: "true", unsure: "mixed", disputed: "mixed" };

/** How well a tag matches what is typed: 0 is best, and -1 is not at all. */
function match(tag, typed) {
  const name = plain(tag.name);
  const startsWords = (text) => typed.split(" ").every((part) => ` ${text}`.includes(` ${part}`));
  const ways = [name === typed, name.startsWith(typed), startsWords(name), name.includes(typed), startsWords(plain(tag.description))];
  return ways.indexOf(true);
}

/** Each group's tags together, and then the others. */
function inSections(ordered) {
  return [...groups().keys(), null].flatMap((group) => ordered.filter((tag) => tag.group === group));
}

const hasFixedOrder = () => tags().length <= DIGITS;

export class Picker {
  /** `onAdd` takes the name of a tag that does not exist. `onChange` is called when the person changes a mark, and `onJump` with a tag whose passage they want to see in the text. */
  constructor(onAdd, onChange, onJump) {
    Object.assign(this, { onAdd, onChange, onJump });
    this.passages = null; // of a long text
    const attributes = { type: "search", "aria-label": "Filter the tags", placeholder: "Type to find a tag", autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
    this.input = h("input", { ...attributes, oninput: () => ((this.hasTyped = true), this.draw(0)), onblur: () => (this.isTyping = false) });
    this.list = h(".choices", { role: "group", "aria-label": "Tags" });
    this.summary = h(".chosen", { role: "status" });
    this.below = h("strong.below");
    this.list.onscroll = () => this.countBelow();
    new ResizeObserver(() => this.countBelow()).observe(this.list);
  }

  /** A list that is cut between two rows looks whole, and a tag that nobody sees is saved as absent. */
  countBelow() {
    const { bottom } = this.list.getBoundingClientRect();
    const isCut = (box) => box.getBoundingClientRect().bottom > bottom;
    const nCut = [...this.list.querySelectorAll(".box")].filter(isCut).length;
    put(this.below, nCut > 0 && `${nCut} more below ↓`);
  }

  /** With no answer, it starts from what stands, or else from the suggestions and what was said of single tags. */
  show(card, answer) {
    const { given, disputed, singly } = card;
    const suggested = (card.suggested ?? []).filter((id) => !singly?.absent.includes(id));
    this.card = card;
    this.mark(answer ?? { present: suggested, unsure: [], ...given, disputed });
    if (!answer) singly?.present.forEach((id) => this.marks.give(id));
    const p = (tag) => card.probabilities?.[tag.id] ?? 0;
    const isMarked = (tag) => Number(this.marks.has(tag.id));
    this.sort((a, b) => isMarked(b) - isMarked(a) || p(b) - p(a) || a.name.localeCompare(b.name));
    this.unfolded = new Set();
    this.clear();
    this.list.scrollTop = 0;
  }

  sort(compare) {
    this.order = inSections(hasFixedOrder() ? tags() : tags().toSorted(compare));
  }

  mark(answer) {
    this.marks = new Marks(answer);
    this.tagsInView = tagsInView();
    if (this.marks.news) toast(this.marks.news);
  }

  /** After a change of the tags, with the order as it is. */
  followTags() {
    const place = (tag) => this.order.findIndex(({ id }) => id === tag.id);
    this.mark(this.answer());
    this.sort((a, b) => place(a) - place(b));
    this.draw(this.current);
  }

  answer() {
    return { ...this.marks.answer(), ...this.tagsInView };
  }

  clear(current = 0) {
    this.input.value = "";
    this.isTyping = false;
    this.hasTyped = false;
    this.draw(current);
  }

  toggle(tag, mark = "present") {
    const dropped = this.marks.toggle(tag.id, mark);
    if (dropped.length) toast(`No longer ticked either, for want of the parent: ${dropped.join(", ")}.`);
    this.afterChoosing(tag);
  }

  /** To type a tag's name is to want it, so one that is ticked stays so. */
  tick(tag) {
    if (this.marks.get(tag.id) === "present") this.afterChoosing(tag);
    else this.toggle(tag);
  }

  afterChoosing(tag) {
    allowAgain();
    this.onChange();
    const wasFiltered = this.input.value !== "";
    this.clear(this.inView().indexOf(tag));
    if (wasFiltered) this.list.scrollTop = 0;
  }

  /** With no filter. Where the model has ranked them, a long group beside other tags shows its first few. */
  inView() {
    const sections = Map.groupBy(this.order, (tag) => tag.group);
    const isWhole = (group) => !group || hasFixedOrder() || sections.size === 1 || !this.card.probabilities || this.unfolded.has(group) || sections.get(group).length <= FEW + 1;
    return this.order.filter((tag) => isWhole(tag.group) || sections.get(tag.group).indexOf(tag) < FEW || this.marks.get(tag.id) === "present");
  }

  /** The rows, with a heading over each run of one group's. */
  sections(isFiltered) {
    const runs = [];
    this.rows.slice(0, MOST_ROWS).forEach((tag, place) => {
      if (!runs.length || runs.at(-1).group !== tag.group) runs.push({ group: tag.group, rows: [] });
      runs.at(-1).rows.push(this.row(tag, place, !isFiltered));
    });
    return runs.map(({ group, rows }) => {
      if (!group) return [runs.length > 1 && h("h3", "Any of these"), rows];
      const size = groups().get(group).length;
      const unfold = !isFiltered && rows.length < size && h("button.link.small", { onclick: () => (this.unfolded.add(group), this.draw(0), this.focus()) }, `Show all ${size}`);
      return [h(".row", h("h3.grow", "One of ", h("bdi", group)), unfold), h("div", { role: "radiogroup", "aria-label": group }, rows)];
    });
  }

  draw(current) {
    const typed = plain(this.input.value);
    const ranked = (typed ? this.order : this.inView()).map((tag) => [tag, typed ? match(tag, typed) : 0]).filter(([, rank]) => rank >= 0);
    this.rows = ranked.sort((a, b) => a[1] - b[1]).map(([tag]) => tag);
    this.canAdd = Boolean(typed) && state.is_owner && ranked[0]?.[1] !== 0;
    this.current = Math.max(0, Math.min(current, this.rows.length - !this.canAdd));
    const [hadFocus, hidden] = [this.list.contains(document.activeElement), this.rows.length - MOST_ROWS];
    const adding = { onclick: () => this.onAdd(this.input.value.trim()), tabindex: -1 };
    put(
      this.list,
      this.sections(Boolean(typed)),
      hidden > 0 && h("p.muted", `Type to find the other ${hidden}.`),
      !this.rows.length && h("p.muted", "No tag matches."),
      this.canAdd && h(this.current === this.rows.length ? ".choice.current" : ".choice", h("button.add", adding, `Add the tag “${this.input.value.trim()}”`)),
    );
    if (hadFocus) this.focus();
    const having = (mark) => this.order.filter((tag) => this.marks.get(tag.id) === mark);
    const unsure = new Set([...having("unsure"), ...having("disputed")].map((tag) => tag.group ?? tag.name));
    const chips = [...having("present").map((tag) => chip(tag.name)), ...[...unsure].map((name) => chip(`${name}?`, "unsure"))];
    put(this.summary, chips.length ? chips : h("span.muted", "No tag"));
    requestAnimationFrame(() => this.countBelow());
  }

  row(tag, place, hasNumber) {
    const p = this.card.probabilities?.[tag.id];
    const checked = STATES[this.marks.get(tag.id)] ?? "false";
    const tabindex = place === this.current ? 0 : -1;
    const box = h(
      "button.tag",
      { role: tag.group ? "radio" : "checkbox", "aria-checked": checked, tabindex, onclick: () => this.toggle(tag) },
      hasNumber && place < DIGITS ? key(place + 1) : h("span"),
      h("span.box"),
      h("span.about", h("bdi.name", tag.name), tag.description && h("bdi.muted", { title: tag.description }, tag.description)),
      this.marks.get(tag.id) === "disputed"
        ? h("span.chance", h("span.badge", "in dispute"))
        : p >= 0.005 && h("span.chance", { title: "The model's belief" }, this.card.suggested?.includes(tag.id) && h("span.badge", "suggested"), percent(Math.min(p, 0.99))),
    );
    const unsure = { tabindex: -1, "aria-label": `Unsure of ${tag.group ?? tag.name}`, title: "Unsure", onclick: () => this.toggle(tag, "unsure") };
    const quote = this.passages && this.quote(tag, place);
    const reveal = { tabindex: -1, "aria-label": `Show the passage for ${tag.name}`, title: "Show the passage", onclick: () => this.outline(place) };
    const revealing = this.passages && !quote && h("button.quiet", reveal, "¶");
    return h(place === this.current ? ".choice.current" : ".choice", box, revealing, h("button.quiet", unsure, "?"), quote);
  }

  /** The passage of a tag that is suggested, marked or outlined. */
  quote(tag, place) {
    const isOutlined = place === this.current;
    if (!isOutlined && !this.marks.has(tag.id) && !this.card.suggested?.includes(tag.id)) return null;
    const onclick = () => {
      this.outline(place);
      this.onJump(tag.id);
    };
    return quoteView(this.passages, tag.id, { onclick, tabindex: -1 }, isOutlined);
  }

  outlineTag(id) {
    const place = this.rows.findIndex((tag) => tag.id === id);
    if (place >= 0 && place < MOST_ROWS) this.outline(place);
  }

  outline(place) {
    this.draw(place);
    this.reveal();
  }

  /** Scrolls the list so that the outlined tag is in view with its passage, or at least with the start of that. */
  reveal() {
    const row = this.list.querySelector(".current");
    row?.scrollIntoView({ block: "nearest" });
    row?.firstChild.scrollIntoView({ block: "nearest" });
  }

  focus() {
    this.list.querySelector(".current button")?.focus();
    if (this.passages) this.reveal();
  }

  get isFiltering() {
    return this.isTyping || this.input.value !== "";
  }

  /** Whether the key was the picker's. A letter is, and is left to reach the filter. */
  press(event) {
    const [pressed, tag] = [keyOf(event), this.rows[this.current]];
    if (pressed === "ArrowDown" || pressed === "ArrowUp") {
      this.draw(Math.min(this.current + (pressed === "ArrowDown" ? 1 : -1), MOST_ROWS - 1));
      this.focus();
    } else if (pressed === "Escape") this.clear();
    else if (pressed === "?" && tag) this.toggle(tag, "unsure");
    else if (pressed === "Enter" && this.isFiltering) {
      if (tag) this.tick(tag);
      else if (this.canAdd) this.onAdd(this.input.value.trim());
    } else if (this.isFiltering) {
      if (pressed === " " && this.list.contains(event.target)) return true;
      if (pressed.length === 1 || ["Backspace", "Process"].includes(pressed)) this.input.focus();
      return true;
    } else if (pressed === "/") {
      this.input.focus();
      this.isTyping = true;
    } else if (/^[1-9]$/.test(pressed)) {
      if (this.rows[pressed - 1]) this.toggle(this.rows[pressed - 1]);
      if (event.keyCode === 229) this.focus(); // or the input method would type the digit as well
    } else if (pressed === " ") {
      if (!event.repeat) this.toggle(tag);
    } else {
      const isLetter = /^[^0.]$/u.test(pressed) || ["Process", "Dead"].includes(pressed);
      if (isLetter) this.input.focus();
      return isLetter;
    }
    event.preventDefault();
    return true;
  }
}
