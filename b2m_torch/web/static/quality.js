// The screen that says how good the model is, what to do next, and hands the results over.

import { agreementPanel } from "./agreement.js";
import { get, state, tags } from "./api.js";
import { curveChart, interval } from "./chart.js";
import { h, heading, loading, number, panel, put, table } from "./dom.js";
import { Choice, downloadButton, downloadPanel, promisePanel } from "./promise.js";
import { STEPS } from "./steps.js";
import { tiles } from "./tiles.js";
import { tuningPanel } from "./tuning.js";
import { onTurn } from "./undo.js";

const VERDICTS = { yes: "More labels are worth it.", little: "More labels now help little.", unclear: "It is not clear whether more labels still help." };

export function qualityScreen(_, signal) {
  const choice = new Choice();
  const draw = (report) => [
    nextStep(report.next_step, choice),
    tiles(report),
    report.audit?.scope.limits && h("p.warning", `About the audit: ${report.audit.scope.limits}`),
    h(
      ".columns",
      panel("Do more answers help?", loading("Fitting earlier models", get("curve"), curve), gain(report)),
      h(".stack", promisePanel(choice), state.is_owner && downloadPanel(choice)),
    ),
    byTag(report),
    agreementPanel(report.agreement),
  ];
  const figures = h("div");
  const show = (report) => {
    choice.load();
    return h(".stack", draw(report));
  };
  const measure = () => put(figures, loading("Measuring", get("quality"), show));
  measure();
  onTurn(signal, () => {
    choice.precision = state.project.precision;
    measure();
  });
  return [heading("Quality", "How often the model is right. What an audit has measured has a range, in which the truth lies 19 times out of 20."), figures, state.is_owner && state.project.takes_tuning && tuningPanel(signal, measure)];
}

function nextStep({ action, why, tag }, choice) {
  const query = new URLSearchParams({ mode: action, ...(tag && { tag: tags().find(({ name }) => name === tag)?.id }) });
  const go = action !== "download" ? h("a.button.primary", { href: `#label?${query}` }, STEPS[action]) : state.is_owner && [downloadButton(STEPS[action], "tagged", choice, ".primary"), h("a.button", { href: "#report" }, "Get the report")];
  return h("section.panel.row.next", h(".grow", h("h2", "Next step"), h("p", why)), go);
}

function curve({ on, points }) {
  if (points.length < 2) return h("p.muted", "The curve appears after about 40 answers.");
  const about = on === "audit" ? "The score that the model had with fewer answers. If the line still climbs, more will help." : "The score of the suggestions that people were shown. Those items were picked for being hard, so an audit gives a truer curve.";
  return [curveChart(points), h("p.muted.small", about)];
}

/** It is silent where the next step has its own reason to label more, or none is left to label. */
function gain({ quality, pool, labelled, audited, first_answers: first }) {
  if (!quality?.next_100 || labelled + audited >= pool) return null;
  if (labelled < first) return h("p.muted", `From ${first} answers on, this says what more of them would add.`);
  const { value, low, high } = Object.fromEntries(Object.entries(quality.next_100).map(([name, share]) => [name, (100 * share).toFixed(1)]));
  return h("p", h("strong", VERDICTS[quality.more_labels_help]), ` The next 100 answers are likely to add ${value} points to the score (${low} to ${high}).`);
}

function byTag({ audit, fewest_audited: fewest }) {
  if (!audit || audit.items < fewest) return null;
  const all = Object.entries(audit.tags).sort((a, b) => b[1].examples - a[1].examples);
  const [measured, rare] = [true, false].map((wanted) => all.filter(([, own]) => Boolean(own.precision || own.recall) === wanted));
  const rows = measured.map(([name, own]) => [h("bdi", name), number(own.examples), interval(own.precision), interval(own.recall)]);
  const about = audit.new_items && h("p.muted", "In the tagged file, with the LLM's guesses.");
  return panel("Each tag", about, rows.length > 0 && table(["Tag", "Examples", "Right", "Found"], rows), rare.length > 0 && h("p.muted", `Too few examples in the audit: ${rare.map(([name]) => name).join(", ")}.`));
}
