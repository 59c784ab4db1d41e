// An item's text, image and other columns.

import { get } from "./api.js";
import { h, plain } from "./dom.js";

const LONG = 400; // characters, from which a text is set smaller
const unpaged = (text) => text?.replaceAll("\f", "\u200b"); // a PDF's page breaks would be drawn as boxes
const marked = ({ value, match, rest }) => [unpaged(value), match && h("mark", unpaged(match)), unpaged(rest)];

export function itemView(item, side) {
  const texts = item.fields.filter((field) => field.is_text);
  const others = item.fields.filter((field) => !field.is_text);
  const isLong = texts.reduce((sum, { value }) => sum + value.length, 0) > LONG;
  return h(
    isLong ? ".item.long" : ".item",
    item.has_image && picture(item, side),
    texts.map((field) => [texts.length > 1 && h("h3", field.name), h("p.text", { dir: "auto", "data-field": item.fields.indexOf(field) }, marked(field))]),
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

/** Marks the words, which have no capitals or accents, where they stand in the view's texts, or only `within` some pieces of those. */
export function markWords(view, words, within = null) {
  const wanted = new Set(words.map(plain));
  for (const text of view.querySelectorAll(".text")) {
    if (!wanted.size && !text.firstElementChild) continue;
    const whole = text.textContent;
    const parts = new DocumentFragment();
    const own = within?.filter(({ field }) => String(field) === text.dataset.field);
    const isWithin = (index) => !own || own.some(({ start, end }) => start <= index && index < end);
    let end = 0;
    for (const { 0: word, index } of whole.matchAll(/[\p{L}\p{N}\p{M}]+/gu)) {
      if (!isWithin(index) || !wanted.has(plain(word))) continue;
      parts.append(whole.slice(end, index), h("mark", word));
      end = index + word.length;
    }
    parts.append(whole.slice(end));
    text.replaceChildren(parts);
  }
}
