// What stands under an item: what people said of it, and why the model suggests its tags.

import { post, tagName } from "./api.js";
import { chip, h, loading } from "./dom.js";

/** `take` gets an answer that the person wants to use. */
function answerLine(title, answer, take) {
  const names = answer.present.map(tagName).filter(Boolean);
  const use = take && h("button.link.small", { onclick: () => take(answer) }, "Use this answer");
  return h(".row", h("bdi.muted", title), names.length ? names.map((name) => chip(name)) : "No tag", use);
}

export function othersView({ others, doubt, passages }, take) {
  const isSeveral = others.length > 1;
  const lines = others.map(({ by, ...answer }) => answerLine(by || "No name", answer, isSeveral && take));
  const why = doubt && !isSeveral && h("p.muted", doubt.startsWith("needs") ? `It ${doubt}.` : `The model doubts that it ${doubt}.`);
  return others.length > 0 && h(".others", passages && why, h("h3", isSeveral ? "What people said" : "The answer so far"), lines, !passages && why);
}

export function overtakenView(answer, take) {
  const about = h("p.warning", "This item was answered elsewhere after you saw it. The ticks show what stands now.");
  return h(".others", about, answerLine("You had", answer, take));
}

/** `mark` gets the words, to mark them in the text. */
export function reasonsView(card, wanted, mark) {
  const speaking = (effects) => Object.keys(effects).filter((name) => effects[name] > 0);
  const reason = ({ tag, words, nearest }) => {
    const alike = nearest.find((other) => other.has_tag);
    const shown = speaking(words).length ? speaking(words).map((word) => h("mark", word)) : h("span.muted", "No single word stands out.");
    return h("div", h(".row", h("strong", h("bdi", tag)), shown), alike && !card.has_image && h("p.muted.small.clipped", `Like: ${alike.passage ?? alike.text}`));
  };
  return loading("Weighing the words", post("explain", { item: card.id, tags: wanted }), (reasons) => {
    mark(reasons.flatMap(({ words }) => speaking(words)));
    return [h("h3", `The words that speak for each tag${card.passages ? ", in its passage" : ""}`), reasons.map(reason)];
  });
}
