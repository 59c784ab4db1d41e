// Quality's main figures, each with what it is about and what it rests on.

import { range } from "./chart.js";
import { count, h, percent } from "./dom.js";

export function tiles(report) {
  const isMeasured = report.audit?.items >= report.fewest_audited;
  return h(".tiles", isMeasured ? measured(report.audit) : unmeasured(report));
}

function tile(title, figure, text, more) {
  const value = h("p.big", figure ? percent(figure.value) : "–");
  return h(".panel.tile", h("h2", title), value, h("p.small", grounds(figure)), h("p.muted.small", text), more);
}

function grounds(figure) {
  if (!figure) return "Too few examples";
  return figure.low === null ? "A belief, with no range" : range(figure);
}

function measured({ overall, new_items: alone, items }) {
  const giver = alone ? "the tagged file has with the LLM's guesses" : "the model gives";
  const finder = alone ? "the tagged file with the LLM's guesses has" : "the model finds";
  const both = alone
    ? "Both in one figure (F1), for the tagged file with the LLM's guesses."
    : "Both in one figure, also called F1.";
  const source = `All three come from the audit: the answers on ${count(items, "random item")}.`;
  return [
    tile("Right", overall.precision, `Of the tags that ${giver}, this share is right. Also called precision.`),
    tile("Found", overall.recall, `Of the tags that people would give, ${finder} this share. Also called recall.`),
    tile("Score", overall.f1, `${both} ${source}`),
    alone && taggerAlone(alone),
  ];
}

function taggerAlone({ precision, recall, f1 }) {
  const part = (title, figure) => figure && h("p.small", `${title}: ${percent(figure.value)} (${range(figure)})`);
  const text = "Its score on items with no guess of the LLM. This is what the downloaded tagger does with new items.";
  return tile("The tagger alone", f1, text, [part("Right", precision), part("Found", recall)]);
}

function unmeasured({ audit, quality, fewest_audited: fewest }) {
  const text = "The score (F1) that the model expects of its own tags. It is no measurement, and may be off.";
  const belief = quality?.micro_f1 && tile("The model's belief", quality.micro_f1, text);
  const invitation = h(
    ".panel.tile",
    h("h2", "Nothing is measured yet"),
    h("p.muted", "To see how often the model is right, answer an audit: random items, with no suggestions."),
    audit && h("p", `The audit has ${count(audit.items, "item")}. Figures appear from ${fewest}.`),
    h("a.button", { href: "#label?mode=audit" }, audit ? "Go on with the audit" : "Start an audit"),
  );
  return [belief, invitation];
}
