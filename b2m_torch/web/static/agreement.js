// Quality's panel on how far people agree: on whole items, for each person and pair, and for each tag.

import { count, h, number, panel, percent, table } from "./dom.js";

const FEWEST_ITEMS = 10; // for an alpha

const alpha = (value, items) => (items >= FEWEST_ITEMS && value?.toFixed(2)) || "not known yet";
const outOf = (part, whole) => `${number(part)} of ${number(whole)}`;

export function agreementPanel(figures) {
  if (!figures) return null;
  return panel("Agreement", overall(figures.whole_items), standingOut(figures), people(figures), tags(figures));
}

function overall({ items, differing, share, alpha: value }) {
  if (!items) return null;
  return h(
    "p",
    `Of the ${count(items, "item")} that several people answered, they differ on `,
    h("strong", `${number(differing)} (${percent(share)})`),
    ". Agreement on whole items is ",
    h("strong", alpha(value, items)),
    ". 1 is perfect and 0 is chance (Krippendorff's alpha).",
  );
}

function standingOut(figures) {
  return figures.stand_out.map((person) => {
    const { share, among_others: others } = figures.people[person];
    const words = ` differs from the others on ${percent(share)} of items, and they from each other on ${percent(others)}.`;
    return h("p.warning", h("bdi", person), words, " Go through the tags' descriptions together.");
  });
}

function people(figures) {
  if (!figures.pairs.length) return null;
  const pairs = figures.pairs.map((pair) => [
    h("span", h("bdi", pair.people[0]), " and ", h("bdi", pair.people[1])),
    outOf(pair.differing, pair.items),
    alpha(pair.alpha, pair.items),
  ]);
  const each = Object.entries(figures.people).map(([person, own]) => [
    h("bdi", person),
    number(own.items),
    percent(own.share),
    own.among_others === null ? "" : percent(own.among_others),
  ]);
  return [
    table(["Pair", "Items that differ", "Agreement"], pairs),
    each.length > 2
      ? table(["Person", "Items", "Differs from another", "The others, among themselves"], each)
      : h("p.muted", "It takes a third person to tell whose the errors are."),
  ];
}

function tags(figures) {
  const rows = Object.entries(figures.tags)
    .filter(([, own]) => own.differing)
    .sort((a, b) => b[1].differing - a[1].differing)
    .map(([name, own]) => [h("bdi", name), outOf(own.differing, own.shared), alpha(own.alpha, figures.items)]);
  return rows.length > 0 && table(["Tag", "Disagreements", "Agreement"], rows);
}
