// The promised precision on Quality, and the downloads that depend on it.

import { call, get, post, refresh, state } from "./api.js";
import { range } from "./chart.js";
import { ask, count, field, h, loading, number, panel, percent, put, reporting, saveAs, select } from "./dom.js";
import { checkAddress } from "./modes.js";
import { announce } from "./undo.js";

export const SUFFIXES = ["csv", "xlsx", "jsonl", "parquet"];
const OWN_SUFFIXES = { tagger: "pt", codebook: "html" }; // of the downloads that are no table
const UNDER_A_PROMISE = ["tagged", "tagger"];

const acceptsNothing = (row) => row?.accepted === 0 && row.to_check > 0;

/** The promise that the person has chosen. It sends "change" when that, or what is known of it, changes. */
export class Choice extends EventTarget {
  constructor() {
    super();
    this.precision = state.project.precision;
    this.rows = []; // what each precision would accept
    this.suffix = select(SUFFIXES.map((suffix) => [suffix, `.${suffix}`]));
  }

  get row() {
    return this.rows.find(({ precision }) => precision === this.precision);
  }

  load() {
    this.loaded = get("promises").then((rows) => {
      this.rows = rows;
      return this.choose(this.precision);
    });
  }

  async choose(precision) {
    if (precision !== null && !this.rows.some((row) => row.precision === precision)) await this.addRow(precision);
    this.precision = precision;
    this.dispatchEvent(new Event("change"));
  }

  /** For a precision that is not among the usual ones. */
  async addRow(precision) {
    const standing = await post("checks", { precision });
    const others = this.rows.filter((row) => row.precision !== precision);
    this.rows = [...others, { ...standing, precision, basis: standing.in_words }];
    this.rows.sort((a, b) => a.precision - b.precision);
  }

  /** The project remembers the owner's choice. */
  async keep() {
    if (!state.is_owner) return;
    state.project.precision = this.precision;
    announce(await call("PUT", "promise", { precision: this.precision }));
    await refresh();
  }

  /** Calls `draw` now, and after each change. */
  follow(draw) {
    this.addEventListener("change", draw);
    draw();
  }
}

export function promisePanel(choice) {
  const content = loading("Trying thresholds", choice.loaded, () => promiseView(choice));
  return panel("Keep only the sure tags", content);
}

function promiseView(choice) {
  const oninput = () => choice.choose(choice.rows[slider.value]?.precision ?? null);
  const onchange = reporting(() => choice.keep());
  const slider = h("input", { type: "range", min: -1, "aria-label": "Promised precision", oninput, onchange });
  const scale = h(".scale.muted.small", { "aria-hidden": "true" });
  const result = h("div", { role: "status" });
  choice.follow(() => {
    const { row, rows } = choice;
    slider.max = rows.length - 1;
    slider.value = rows.indexOf(row);
    slider.ariaValueText = row ? percent(row.precision) : "No promise";
    const marks = rows.map(({ precision }) => h("span", percent(precision)));
    put(scale, h("span", "None"), marks);
    put(result, outcome(choice));
  });
  return [slider, scale, result];
}

function outcome(choice) {
  const { row } = choice;
  if (acceptsNothing(row)) return [emptyWarning(row), h("p.muted.small", row.basis), waysOut(choice)];
  if (!row) {
    const text = "The tagged file has every likely tag. Move the slider to say how many of its tags must be right.";
    const rest = " The less sure ones are then left for a person to check.";
    const link = h("a.button", { href: "#label?mode=check" }, "Check tags");
    return [h("p", h("strong", "No promise. "), text, rest), h(".row", link)];
  }
  const share = row.accepted / Math.max(row.accepted + row.to_check, 1);
  const accepted = `At ${percent(row.precision)}, ${percent(share)} of the likely tags are accepted. `;
  const left = row.items
    ? `${number(row.items_to_check)} of ${count(row.items, "unanswered item")} keep a tag to check.`
    : `That leaves ${count(row.to_check, "tag")} to check.`;
  return [
    h("p", h("strong", accepted), left),
    h(".track", h(".fill", { style: { width: percent(share) } })),
    row.recall && cost(row.recall),
    h("p.muted.small", row.basis),
    h(".row", checkLink(row)),
  ];
}

function cost(recall) {
  const source = ` of the true ones (recall on the audit, ${range(recall)}).`;
  return h("p", "Its cost: the accepted tags are ", h("strong", percent(recall.value)), source);
}

function checkLink({ precision, more_checks: more, to_check: left }) {
  if (more > 0) return h("a.button", { href: `#${checkAddress(precision)}` }, `Check about ${count(more, "tag")}`);
  if (left > 0) return h("a.button", { href: `#${checkAddress(precision, true)}` }, "Check the tags that are left");
  return h("a.button", { href: `#${checkAddress(precision)}` }, "Check tags");
}

function emptyWarning({ precision }) {
  const verdict = h("strong", `At ${percent(precision)}, no tag of the model is accepted. `);
  return h("p.warning", verdict, "The tagged file would have only people's tags, and the tagger would give none.");
}

function waysOut(choice, done) {
  const { reachable } = choice.row;
  const onclick = reporting(async () => {
    await choice.choose(reachable);
    await choice.keep();
    done?.();
  });
  const lower = reachable && h("button", { onclick }, `Promise ${percent(reachable)} instead`);
  return h(".row", lower, checkLink(choice.row));
}

async function save(content, choice) {
  const suffix = choice.suffix.value;
  const file = await post("file", { content, suffix, precision: choice.precision });
  saveAs(file, `${content}.${OWN_SUFFIXES[content] ?? suffix}`);
}

function askFirst(choice) {
  const dialog = ask({
    title: "This promise accepts nothing",
    content: [emptyWarning(choice.row), h("p", choice.row.basis), waysOut(choice, () => dialog.close())],
    confirm: "Download anyway",
    action: () => save("tagged", choice),
  });
}

async function download(content, choice) {
  if (!UNDER_A_PROMISE.includes(content) || choice.precision === null) return save(content, choice);
  await choice.loaded; // a click may come before it is known what the promise accepts
  if (!acceptsNothing(choice.row)) return save(content, choice);
  if (content === "tagged") askFirst(choice);
}

export function downloadButton(text, content, choice, kind = "") {
  const onclick = reporting(async () => {
    button.disabled = true;
    try {
      await download(content, choice);
    } finally {
      button.disabled = false;
    }
  });
  const button = h(`button${kind}`, { onclick }, text);
  return button;
}

export function downloadPanel(choice) {
  const tagged = downloadButton("Tagged file", "tagged", choice);
  const answers = downloadButton("Answers", "answers", choice);
  const tagger = downloadButton("Tagger", "tagger", choice);
  const about = h("p.muted.small");
  choice.follow(() => {
    tagger.hidden = acceptsNothing(choice.row);
    put(
      about,
      "The tagged file has every item, under the promise above, and says whose each tag is. ",
      state.is_example ? "The answers have the made-up ones too. " : "The answers are people's alone. ",
      tagger.hidden
        ? "The tagger is not offered while the promise accepts nothing."
        : "The tagger is the model, for use in other programs.",
    );
  });
  const forAPaper = h(
    ".row",
    downloadButton("Table for a regression", "analysis", choice),
    downloadButton("Codebook", "codebook", choice),
  );
  const buttons = h(".row.bottom", field("Tables as", choice.suffix), tagged, answers, tagger);
  return panel("Download", buttons, about, forAPaper);
}
