// What the Teacher screen says of jobs: their size, their outcome, their total, and the verdict.
// `size` takes the job that is wanted, and shows what it would take. Only `offerView` starts one.

import { get, state } from "./api.js";
import { interval } from "./chart.js";
import { chip, count, field, h, number, percent, reporting, saveAs, select, table } from "./dom.js";
import { SUFFIXES } from "./promise.js";

/** In the price's own currency. */
function money(amount) {
  const digits = amount >= 0.1 ? 2 : 4;
  return amount.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

const unitOf = (order) => (order.step === "examples" ? "example" : "item");
const button = (text, action, kind = "") => h(`button${kind}`, { onclick: () => action() }, text);

function purposeOf({ step, again, share, precision }) {
  if (step === "examples") return "The LLM makes up examples for each tag. It gets the tags, and no item.";
  if (step === "verdict") return "The LLM tags the audit's items, to show how much of it you need.";
  if (step === "ask") return again ? "The LLM is asked again, first about the items that it failed on." : "";
  const help = share > 0 ? `the LLM on up to ${percent(share)} of them` : "no further help from the LLM";
  const promise = precision ? ` It keeps only the tags that reach your promise of ${percent(precision)}.` : "";
  return `A tagged file of the project's ${count(state.project.items, "item")}, with ${help}.${promise}`;
}

function sizeInWords(order, { items, calls, tokens, cost }) {
  if (items === 0) return "There is nothing new to ask, so nothing will be sent.";
  const job = `The job: ${count(items, unitOf(order))}, in about ${count(calls, "call")} and ${count(tokens, "token")}.`;
  return cost === null ? job : `${job} It will cost about ${money(cost)}.`;
}

/** The words on the button that runs a job, or none if there is nothing to run. */
function actionOf({ step }, n) {
  const asking = `Ask about ${count(n, "item")}`;
  if (step === "verdict") return n > 0 ? `${asking} for the verdict` : "Show the verdict";
  if (step === "mix") return n > 0 ? `${asking} and make the file` : "Make the file";
  if (n === 0) return "";
  return step === "examples" ? `Make up ${count(n, "example")}` : asking;
}

export function offerView(order, size, run) {
  const suffixes = SUFFIXES.map((own) => [own, `.${own}`]);
  const suffix = select(suffixes, order.suffix);
  const start = () => run({ n: size.items, suffix: suffix.value });
  const purpose = purposeOf(order);
  const action = actionOf(order, size.items);
  const budget = order.connection.token_budget ?? Number.POSITIVE_INFINITY;
  const prompt = h("details", h("summary", "The prompt"), h("p.prompt.small", { dir: "auto" }, size.prompt));
  return h(
    ".stack.offer",
    purpose !== "" && h("p", purpose),
    h("p", h("strong", sizeInWords(order, size))),
    size.long_texts !== "" && h(size.too_long > 0 ? "p.warning" : "p", size.long_texts),
    size.tokens > budget && h("p.warning", `It will stop early, at your budget of ${count(budget, "token")}.`),
    action !== "" &&
      h(".row.bottom", order.step === "mix" && field("File type", suffix), button(action, start, ".primary")),
    size.items > 0 && prompt,
  );
}

export function outcomeView({ step, result, error, is_stopping: wasStopped, unfinished }) {
  if (step === "stop") return h("p", "Stopped. The replies that had come are kept, and will not be paid for again.");
  const words = error || result?.words;
  const hasFailed = (error || result?.is_cut_short) && !wasStopped;
  if (hasFailed) return h("p.error", { role: "alert" }, words);
  if (result?.tried) return [triedView(result.tried), h("p.muted.small", words)];
  if (words) return [h("p", words), result?.file && downloadView(result.file)];
  return !unfinished && h("p.muted", "No job is running. You see each one's size before it starts.");
}

function triedView(tried) {
  const guess = ({ is_gap: isGap, sure, perhaps }) => {
    if (isGap) return h("span.muted", "No guess");
    const names = [...sure, ...perhaps.map((name) => `${name}?`)];
    return names.length > 0 ? names.map((name) => chip(name, "guessed")) : "No tag";
  };
  const rows = tried.map((own) => [h("span.clipped", { dir: "auto" }, own.text), h(".row", guess(own))]);
  return table(["Item", "The LLM's guess"], rows);
}

function downloadView({ name, share, suffix, accepts_nothing: acceptsNothing }) {
  const download = reporting(async () => saveAs(await get("teacher/file", { share, suffix }), name));
  const warning = h(
    "p.warning",
    "Your promise accepts no tag of the model, so this file has them all under “to_check”. Lower the promise on ",
    h("a", { href: "#quality" }, "Quality"),
    ", and choose the row again. The replies are kept, and will not be paid for again.",
  );
  return [acceptsNothing && warning, h(".row", button(`Download ${name}`, download, ".primary"))];
}

export function unfinishedView({ order, done }, size) {
  const standing = `${number(done)} of its ${count(order.n, unitOf(order))} ${done === 1 ? "is" : "are"} done`;
  const finish = () => size({ ...order, n: order.n - done });
  return [h("p.warning", `The last job did not finish: ${standing}.`), h(".row", button("Finish the rest", finish))];
}

export function soFarView(summary, price, size) {
  if (!summary) return h("p.muted", "No guesses yet. They never count as answers.");
  const { guessed, examples, outdated, calls, tokens } = summary;
  const cost = typeof price === "number" ? `, which cost ${money((tokens * price) / 1e6)} at your price` : "";
  const renewal = `${number(outdated)} are an earlier teacher's, or older than the tags. Asking renews them.`;
  return [
    h("p", `Guesses for ${count(guessed, "item")}, and ${count(examples, "made-up example")}.`),
    calls > 0 && h("p", `Asking about items has taken ${count(calls, "call")} and ${count(tokens, "token")}${cost}.`),
    outdated > 0 && h("p.muted", renewal),
    gapsView(Object.entries(summary.gaps), size),
  ];
}

function gapsView(gaps, size) {
  if (gaps.length === 0) return null;
  const causes = gaps.map(([cause, n]) => `${cause} (${number(n)})`).join(", ");
  const total = gaps.reduce((sum, [, n]) => sum + n, 0);
  const again = () => size({ step: "ask", n: total, again: true });
  return [h("p.warning", `Left with no guess: ${causes}.`), h(".row", button("Ask again", again))];
}

export function verdictView({ items, teacher, ways, enough, in_words: words }, size) {
  const figure = (n) => (n === null ? "" : number(n));
  const row = (way) => {
    const choose = () => size({ step: "mix", share: way.share, precision: state.project.precision });
    const choice = button("See its cost", choose, way.way === enough ? ".primary" : "");
    choice.ariaLabel = `See its cost: ${way.name}`;
    const about = h(".about", way.name, h("span.muted", way.in_words));
    return [about, interval(way.f1), figure(way.calls), figure(way.tokens), way.can_run && choice];
  };
  const titles = ["Way", "F1", "Calls", "Tokens", h("span.unseen", "Choice")];
  const basis = `For ${teacher}, on the audit's ${count(items, "item")}, with 95% intervals.`;
  const units = "F1 is 100% where all tags are right and none is missed. Calls and tokens are for 1,000 items.";
  return h(".stack", h("p", h("strong", words)), table(titles, ways.map(row)), h("p.muted.small", `${basis} ${units}`));
}
