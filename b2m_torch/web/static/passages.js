// The passages that the model chose in a long text: their words, and their place in the item's view.

import { post } from "./api.js";
import { h, key, toast } from "./dom.js";

export const JUMP_KEY = ";"; // no tag's name has one, so it is free while the filter is typed in
const HIGHLIGHT = "passage";
const FIRST_PAGE = "\u2060\f";

export class Passages {
  /** `view` shows the card's item. `onFound` is called when passages come that the card lacked. */
  constructor(card, view, onFound) {
    this.card = card;
    this.view = view;
    this.onFound = onFound;
    this.isAsked = false;
    this.isWaiting = false;
    this.marked = null; // the tag whose passage is highlighted
    this.awaited = null; // and the one that will be, once it is there
  }

  /** Null for a card that gets none. */
  static of(card, view, onFound) {
    CSS.highlights?.delete(HIGHLIGHT);
    return card.passages ? new Passages(card, view, onFound) : null;
  }

  /** The passage's pieces. If the card lacks them, the server is asked, once. */
  piecesOf(tag) {
    const pieces = this.card.passages[tag];
    if (!pieces && !this.isAsked) this.ask();
    return pieces ?? [];
  }

  async ask() {
    this.isAsked = true;
    this.isWaiting = true;
    try {
      const found = await post("passages", { item: this.card.id });
      this.card.passages = { ...found, ...this.card.passages }; // what is being read must not change
    } catch (error) {
      if (error.status && this.view.isConnected) toast(error.message);
    }
    this.isWaiting = false;
    if (!this.view.isConnected) return;
    this.onFound();
    if (this.awaited !== null) this.jump(this.awaited);
  }

  textOf(tag) {
    const pieces = this.piecesOf(tag);
    return pieces.map(({ field, start, end }) => this.card.fields[field].value.slice(start, end)).join(" ");
  }

  /** The page of a PDF on which the passage's middle is, or 0 for another text. A form feed stands before each page. */
  pageOf(tag) {
    const [{ field, start, end }] = this.piecesOf(tag);
    const text = this.card.fields[field].value;
    return text.startsWith(FIRST_PAGE) ? text.slice(0, (start + end) / 2).split("\f").length - 1 : 0;
  }

  /** Highlights the tag's passage, and brings it to the middle of the item's box. */
  jump(tag) {
    const ranges = this.mark(tag);
    this.awaited = this.isWaiting && !ranges.length ? tag : null;
    if (!ranges.length) return;
    const box = this.view.closest(".shown");
    const top = ranges[0].getBoundingClientRect().top;
    const height = ranges.at(-1).getBoundingClientRect().bottom - top;
    const margin = Math.max((box.clientHeight - height) / 2, 4);
    box.scrollTop += top - box.getBoundingClientRect().top - margin;
  }

  /** A highlight changes no element, so a text of a million characters is not laid out again. */
  mark(tag) {
    this.marked = tag;
    const ranges = this.piecesOf(tag).map(({ field, start, end }) => {
      const text = this.view.querySelector(`[data-field="${field}"]`);
      const range = new Range();
      range.setStart(...pointAt(text, start));
      range.setEnd(...pointAt(text, end));
      return range;
    });
    if (CSS.highlights) {
      CSS.highlights.set(HIGHLIGHT, new Highlight(...ranges));
    } else {
      getSelection().removeAllRanges();
      for (const range of ranges) getSelection().addRange(range);
    }
    return ranges;
  }

  /** After the text's nodes have been replaced. */
  markAgain() {
    if (this.marked !== null && this.view.isConnected) this.mark(this.marked);
  }
}

/** A button with the tag's passage, which says whose choice that is. */
export function quoteView(passages, tag, attributes, hasKey) {
  const text = passages.textOf(tag);
  if (!text) return passages.isWaiting && h("span.passage.muted", "Finding the passage…");
  const page = passages.pageOf(tag);
  const whose = page ? `Model's choice, page ${page}` : "Model's choice";
  const quote = h("span", h("span.whose", whose), h("bdi", text.replaceAll("\f", "")));
  return h("button.passage", { title: "Show it in the text", ...attributes }, quote, hasKey && key(JUMP_KEY));
}

/** The text node and the offset in it, for an offset in the element's text, in which words may be marked. */
function pointAt(element, offset) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let rest = offset;
  while (walker.nextNode() && rest > walker.currentNode.length) {
    rest -= walker.currentNode.length;
  }
  return [walker.currentNode, rest];
}
