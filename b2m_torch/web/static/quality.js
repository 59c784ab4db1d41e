// The screen that says how good the model is, what to do next, and hands the results over.

import { call, get, post, refresh, state, tags } from "./api.js";
import { curveChart, interval, range } from "./chart.js";
import { count, field, h, heading, loading, number, panel, percent, put, reporting, saveAs, select, table } from "./dom.js";
import { STEPS } from "./steps.js";
import { tuningPanel } from "./tuning.js";

const VERDICTS = { yes: "More labels are worth it.", little: "More labels now help little.", unclear: "It is not clear whether more labels still help." };

export function qualityScreen(_, signal) {
  const wanted = { precision: state.project.precision, suffix: select(["csv", "xlsx", "jsonl", "parquet"].map((suffix) => [suffix, `.${suffix}`])) };
  const draw = (report) => [
    nextStep(report.next_step, wanted),
    tiles(report),
    report.audit?.scope.limits && h("p.warning", `About the audit: ${report.audit.scope.limits}`),
    h(
      ".columns",
      panel("Do more answers help?", loading("Fitting earlier models", get("curve"), curve), gain(report.quality)),
      h(".stack", panel("Keep only the sure tags", loading("Trying thresholds", get("promises"), (all) => promise(all, wanted))), state.is_owner && downloads(wanted)),
    ),
    byTag(report),
    agreement(report.agreement),
  ];
  const figures = h("div");
  const measure = () => put(figures, loading("Measuring", get("quality"), (report) => h(".stack", draw(report))));
  measure();
  return [heading("Quality", "How often the model is right. Each figure has a range, in which the truth lies 19 times out of 20."), figures, state.is_owner && state.project.takes_tuning && tuningPanel(signal, measure)];
}

function nextStep({ action, why, tag }, wanted) {
  const query = new URLSearchParams({ mode: action, ...(tag && { tag: tags().find(({ name }) => name === tag)?.id }) });
  const go = action !== "download" ? h("a.button.primary", { href: `#label?${query}` }, STEPS[action]) : state.is_owner && [download(STEPS[action], "tagged", wanted, ".primary"), h("a.button", { href: "#report" }, "Get the report")];
  return h("section.panel.row.next", h(".grow", h("h2", "Next step"), h("p", why)), go);
}

function tiles({ audit, quality, fewest_audited: fewest }) {
  const tile = (title, figure, text) => h(".panel.tile", h("h2", title), h("p.big", figure ? percent(figure.value) : "–"), h("p.small", figure ? range(figure) : "Too few examples"), h("p.muted.small", text));
  if (audit?.items >= fewest) {
    const { precision, recall, f1 } = audit.overall;
    const both = `Both in one figure, also called F1. All three come from the audit: ${count(audit.items, "random item")} that people answered.`;
    return h(".tiles", tile("Right", precision, "Of the tags that the model gives, this share is right. Also called precision."), tile("Found", recall, "Of the tags that people would give, the model finds this share. Also called recall."), tile("Score", f1, both));
  }
  const estimate = quality && tile("A rough score", quality.micro_f1, `How well the suggestions matched the latest ${count(quality.scored, "answer")} (F1). It tends to be too low, as the items were picked for being hard, and too high if people accept suggestions unchecked.`);
  const advice = h("p.muted", "To see how often the model is right, answer an audit: random items, with no suggestions.");
  const progress = audit && h("p", `The audit has ${count(audit.items, "item")}. Figures appear from ${fewest}.`);
  return h(".tiles", estimate, h(".panel.tile", h("h2", "Nothing is measured yet"), advice, progress, h("a.button", { href: "#label?mode=audit" }, audit ? "Go on with the audit" : "Start an audit")));
}

function curve({ on, points }) {
  if (points.length < 2) return h("p.muted", "The curve appears after about 40 answers.");
  const about = on === "audit" ? "The score that the model had with fewer answers. If the line still climbs, more will help." : "The score of the suggestions that people were shown. Those items were picked for being hard, so an audit gives a truer curve.";
  return [curveChart(points), h("p.muted.small", about)];
}

function gain(quality) {
  if (!quality) return null;
  const { value, low, high } = Object.fromEntries(Object.entries(quality.next_100).map(([name, share]) => [name, (100 * share).toFixed(1)]));
  return h("p", h("strong", VERDICTS[quality.more_labels_help]), ` The next 100 answers are likely to add ${value} points to the score (${low} to ${high}).`);
}

function promise(promises, wanted) {
  const result = h("div", { role: "status" });
  const chosen = promises.findIndex(({ precision }) => precision === wanted.precision);
  const onchange = reporting(async () => {
    if (!state.is_owner) return;
    state.project.precision = wanted.precision;
    await call("PUT", "promise", { precision: wanted.precision }).then(refresh);
  });
  const slider = h("input", { type: "range", min: -1, max: promises.length - 1, value: chosen, "aria-label": "Promised precision", oninput: () => show(promises[slider.value]), onchange });

  function show(own) {
    wanted.precision = own?.precision ?? null;
    slider.ariaValueText = own ? percent(own.precision) : "No promise";
    if (!own) return put(result, h("p", h("strong", "No promise. "), "The tagged file has every likely tag. Move the slider to say how many of its tags must be right. The less sure ones are then left for a person to check."));
    const share = own.accepted / Math.max(own.accepted + own.to_check, 1);
    put(
      result,
      h("p", h("strong", `At ${percent(own.precision)}, ${percent(share)} of the likely tags are accepted. `), `${number(own.items_to_check)} of ${count(own.items, "unanswered item")} keep a tag to check.`),
      h(".track", h(".fill", { style: { width: percent(share) } })),
      own.recall && h("p", "Its cost: the accepted tags are ", h("strong", percent(own.recall.value)), ` of the true ones (recall on the audit, ${range(own.recall)}).`),
      h("p.muted.small", own.basis),
    );
  }

  show(promises[chosen]);
  return [slider, h(".scale.muted.small", { "aria-hidden": "true" }, h("span", "None"), promises.map(({ precision }) => h("span", percent(precision)))), result];
}

function download(text, content, wanted, kind = "") {
  const onclick = reporting(async () => {
    button.disabled = true;
    const suffix = wanted.suffix.value;
    const file = await post("file", { content, suffix, precision: wanted.precision }).finally(() => (button.disabled = false));
    saveAs(file, `${content}.${content === "tagger" ? "pt" : suffix}`);
  });
  const button = h(`button${kind}`, { onclick }, text);
  return button;
}

function downloads(wanted) {
  const buttons = h(".row.bottom", field("Tables as", wanted.suffix), download("Tagged file", "tagged", wanted), download("Answers", "answers", wanted), download("Tagger", "tagger", wanted));
  return panel("Download", buttons, h("p.muted.small", "The tagged file has every item, under the promise above, and says whose each tag is. The answers are people's alone. The tagger is the model, for use in other programs."));
}

function byTag({ audit, fewest_audited: fewest }) {
  if (!audit || audit.items < fewest) return null;
  const all = Object.entries(audit.tags).sort((a, b) => b[1].examples - a[1].examples);
  const [measured, rare] = [true, false].map((wanted) => all.filter(([, own]) => Boolean(own.precision || own.recall) === wanted));
  const rows = measured.map(([name, own]) => [h("bdi", name), number(own.examples), interval(own.precision), interval(own.recall)]);
  return panel("Each tag", rows.length > 0 && table(["Tag", "Examples", "Right", "Found"], rows), rare.length > 0 && h("p.muted", `Too few examples in the audit: ${rare.map(([name]) => name).join(", ")}.`));
}

function agreement(figures) {
  if (!figures) return null;
  const alpha = (own) => (figures.items >= 10 && own.alpha?.toFixed(2)) || "not known yet";
  const differing = Object.entries(figures.tags).filter(([, own]) => own.differing).sort((a, b) => b[1].differing - a[1].differing);
  const rows = differing.map(([name, own]) => [h("bdi", name), `${number(own.differing)} of ${number(own.shared)}`, alpha(own)]);
  const overall = h("p", `On the ${count(figures.items, "item")} that two people answered, agreement is `, h("strong", alpha(figures.overall)), ". 1 is perfect and 0 is chance (Krippendorff's alpha).");
  return panel("Agreement", overall, rows.length > 0 && table(["Tag", "Disagreements", "Agreement"], rows));
}
