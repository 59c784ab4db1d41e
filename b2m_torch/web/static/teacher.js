// The owner's screen for an LLM: connect it, try it, let it guess, and see how much of it is needed.

import { post, state } from "./api.js";
import { interval } from "./chart.js";
import { chip, count, field, h, heading, number, panel, put, reporting, singleClick, table } from "./dom.js";
import { progress, watch } from "./job.js";

const STORED = "b2m-teacher"; // in this tab, and without the key
const WORKING = { size: "Sizing the job", trial: "Trying it", ask: "Asking", examples: "Making up examples", verdict: "Asking about the audit's items" };
let key = "";

export function teacherScreen(_, signal) {
  const earlier = JSON.parse(sessionStorage.getItem(STORED)) ?? {};
  const input = (name, attributes) => h(attributes.rows ? "textarea" : "input", { name, value: earlier[name] ?? "", autocomplete: "off", ...attributes });
  const inputs = {
    url: input("url", { type: "url", required: "", placeholder: "http://localhost:11434/v1" }),
    model: input("model", { required: "", placeholder: "qwen3" }),
    guidelines: input("guidelines", { rows: 3, placeholder: "A complaint about a fee is billing, even if it names a parcel." }),
    n_nearest: input("n_nearest", { type: "number", min: 0, max: 50, required: "", value: earlier.n_nearest ?? 0 }),
    n: input("n", { type: "number", min: 1, required: "", value: earlier.n ?? 400 }),
  };
  const secret = h("input", { type: "password", value: key, autocomplete: "off", placeholder: "If it needs one" });
  const [summary, outcome] = [h("div"), h(".stack", { role: "status" })];
  const bar = progress("teacher", () => look());

  const start = reporting(async (step) => {
    if (!form.reportValidity()) return;
    const { n, ...values } = Object.fromEntries(Object.entries(inputs).map(([name, own]) => [name, own.value.trim()]));
    sessionStorage.setItem(STORED, JSON.stringify({ n, ...values }));
    await post("teacher", { step, n, connection: { ...values, key: (key = secret.value) } });
    await look();
  });
  const button = (text, step, kind = "") => h(`button${kind}`, { onclick: singleClick(() => start(step)) }, text);

  function result({ step, result: found, error }) {
    if (error) return h("p.error", { role: "alert" }, error);
    if (step === "stop") return h("p", "Stopped. The replies so far are kept, and will not be paid for again.");
    if (!found) return h("p.muted", "Nothing has been sent.");
    if (step === "verdict") return verdict(found);
    if (!("prompt" in found)) return h("p", found.words);
    const guess = (own) => (own.is_gap ? h("span.muted", "No guess") : own.sure.length + own.perhaps.length ? [own.sure.map((name) => chip(name, "guessed")), own.perhaps.map((name) => chip(`${name}?`, "guessed"))] : "No tag");
    return [
      found.tried && [table(["Item", "The LLM's guess"], found.tried.map((own) => [h("span.clipped", { dir: "auto" }, own.text), h(".row", guess(own))])), h("p.muted.small", found.words)],
      h("p", `The job: ${count(found.items, "item")}, in about ${count(found.calls, "call")} and ${count(found.tokens, "token")}.`),
      found.items > 0 && h(".row", button(`Ask about ${count(found.items, "item")}`, "ask", ".primary")),
      h("details", h("summary", "The prompt"), h("p.prompt.small", { dir: "auto" }, found.prompt)),
    ];
  }

  const look = watch("teacher", signal, (job) => {
    for (const own of form.querySelectorAll("button")) own.disabled = job.is_running;
    bar.show(job, WORKING[job.step]);
    put(outcome, !job.is_running && result(job));
    put(summary, soFar(job.summary));
  });

  // A size that was worked out for other settings must not stand beside the button that starts the job.
  const oninput = () => outcome.querySelector("button.primary") && put(outcome, h("p.muted", "See the size of the job again."));
  const form = h(
    "form.stack",
    { oninput, onsubmit: (event) => event.preventDefault() },
    field("Address of an OpenAI-compatible endpoint", inputs.url),
    h(".row", field("Model", inputs.model), field("Key, which is never stored", secret)),
    field("Your guidelines, if any", inputs.guidelines),
    h(".row", field("Items to ask about", inputs.n), field("Answered items to show it", inputs.n_nearest)),
    h(".row", button("See the size of the job", "size", ".primary"), button("Try it on 3 items", "trial"), button("Make up examples", "examples"), button("Verdict on the audit", "verdict")),
  );
  const outgoing = state.project.outgoing_columns.map((name) => `“${name}”`).join(" with ");
  return [
    heading("Teacher", `An LLM guesses the bulk, and the model learns from it as far as your answers bear it out. Of each item only ${outgoing} goes, and only to the address that you give.`),
    h(".columns", panel("The LLM", form), h(".stack", panel("The job", bar, outcome), panel("So far", summary))),
  ];
}

function soFar(summary) {
  if (!summary) return h("p.muted", "No guesses yet. They never count as answers.");
  const gaps = Object.entries(summary.gaps).map(([cause, n]) => `${cause} (${number(n)})`).join(", ");
  return [
    h("p", `Guesses for ${count(summary.guessed, "item")}, and ${count(summary.examples, "made-up example")}.`),
    summary.outdated > 0 && h("p.muted", `${number(summary.outdated)} are an earlier teacher's, or older than the tags. Asking renews them.`),
    Boolean(gaps) && h("p.warning", `Left with no guess: ${gaps}.`),
  ];
}

function verdict({ items, ways, in_words: words }) {
  const rows = ways.map((own) => [own.way, interval(own.f1), own.calls === null ? "" : number(own.calls), own.tokens === null ? "" : number(own.tokens)]);
  return [h("p", h("strong", words)), table(["Way", "F1", "Calls", "Tokens"], rows), h("p.muted.small", `On the audit's ${count(items, "item")}, with 95% intervals. Calls and tokens are for 1,000 items.`)];
}
