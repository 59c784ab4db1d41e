// An item's text, image and other columns.

import { get } from "./api.js";
import { h, plain } from "./dom.js";

const LONG = 400; // characters, from which a text is set smaller
const marked = ({ value, match, rest }) => [value, match && h("mark", match), rest];

export function itemView(item, side) {
  const texts = item.fields.filter((field) => field.is_text);
  const others = item.fields.filter((field) => !field.is_text);
  const isLong = texts.reduce((sum, { value }) => sum + value.length, 0) > LONG;
  return h(
    isLong ? ".item.long" : ".item",
    item.has_image && picture(item, side),
    texts.map((field) => [texts.length > 1 && h("h3", field.name), h("p.text", { dir: "auto" }, marked(field))]),
    !item.has_image && !item.fields.length && h("p.muted", "This item has nothing to show."),
    others.length > 0 && h("dl", others.map((field) => h("div", h("dt", field.name), h("dd", { dir: "auto" }, marked(field))))),
  );
}

function picture(item, side) {
  const image = h("img", { alt: `Image ${item.id}`, onload: () => URL.revokeObjectURL(image.src) });
  get("image", { item: item.id, side }).then(
    (content) => (image.src = URL.createObjectURL(content)),
    (error) => image.replaceWith(h("p.error", error.message)),
  );
  return image;
}

/** Marks the words, which have no capitals or accents, where they stand in the view's texts. */
export function markWords(view, words) {
  const wanted = new Set(words.map(plain));
  for (const text of view.querySelectorAll(".text")) {
    const parts = text.textContent.split(/([\p{L}\p{N}\p{M}]+)/u);
    text.replaceChildren(...parts.map((part) => (wanted.has(plain(part)) ? h("mark", part) : part)));
    text.normalize();
  }
}
