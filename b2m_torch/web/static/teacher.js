// The owner's screen for an LLM: connect it, try it, let it guess, see how much of it is needed, and tag with that.

import { post, state } from "./api.js";
import { failure, h, heading, loading, panel, put, reporting } from "./dom.js";
import { progress, watch } from "./job.js";
import { TeacherForm } from "./teacher-form.js";
import { offerView, outcomeView, soFarView, unfinishedView, verdictView } from "./teacher-views.js";

const N_TRIED = 3;
const WORKING = {
  trial: "Trying it",
  ask: "Asking",
  examples: "Making up examples",
  verdict: "Asking about the audit's items",
  mix: "Tagging the project's items",
};

class TeacherScreen {
  constructor(signal) {
    this.form = new TeacherForm(() => this.withdraw());
    this.bar = progress("teacher", () => this.look());
    this.outcome = h(".stack", { role: "status" });
    this.offer = h("div", { role: "status" }); // the size that this tab has asked for, and the button that runs it
    this.idle = h(".stack", this.outcome, this.offer);
    this.summary = h(".stack");
    this.verdict = h("div");
    this.verdictPanel = panel("The verdict", this.verdict);
    this.verdictPanel.hidden = true;
    this.jobPanel = panel("The job", this.bar, this.idle);
    const button = (text, action, kind = "") => h(`button${kind}`, { onclick: () => action() }, text);
    const tryIt = reporting(() => this.tryIt());
    const buttons = h(
      ".row",
      button("See the size of the job", () => this.size({ step: "ask" }), ".primary"),
      button(`Try it on ${N_TRIED} items`, tryIt),
      button("Make up examples", () => this.size({ step: "examples" })),
      button("Verdict on the audit", () => this.size({ step: "verdict" })),
    );
    const right = h(".stack", this.jobPanel, panel("So far", this.summary));
    const columns = h(".columns", panel("The LLM", this.form.element, buttons), right);
    this.element = h(".stack", { hidden: true }, columns, this.verdictPanel);
    this.controls = [buttons, this.summary, this.verdict];
    this.look = watch("teacher", signal, (job) => this.draw(job));
  }

  draw(job) {
    if (this.element.hidden) this.form.fill(job.remembered);
    this.element.hidden = false;
    this.bar.show(job, WORKING[job.step]);
    this.idle.hidden = job.is_running;
    const size = (wanted) => this.size(wanted);
    put(this.outcome, !job.is_running && [outcomeView(job), job.unfinished && unfinishedView(job.unfinished, size)]);
    put(this.summary, soFarView(job.summary, job.remembered.price, size));
    if (job.result?.verdict) {
      put(this.verdict, verdictView(job.result.verdict, size));
      this.verdictPanel.hidden = false;
    }
    for (const place of this.controls) {
      for (const button of place.querySelectorAll("button")) button.disabled = job.is_running;
    }
  }

  /** A size that was worked out for other settings must not stand beside them. */
  withdraw() {
    if (this.offer.hasChildNodes()) put(this.offer, h("p.muted", "See the size of the job again."));
  }

  /** Shows what a job would take. Its button keeps this very order, whatever another tab does meanwhile. */
  size(wanted) {
    if (!this.form.isValid()) return;
    const order = { n: this.form.n, ...wanted, connection: this.form.connection() };
    const run = (named) => this.run({ ...order, ...named });
    const view = loading("Sizing the job", post("teacher/size", order), (size) => offerView(order, size, run));
    put(this.offer, view);
    this.jobPanel.scrollIntoView({ block: "nearest" });
  }

  async run(order) {
    put(this.offer);
    try {
      await post("teacher", { ...order, connection: { ...order.connection, key: this.form.key() } });
      await this.look();
    } catch (error) {
      put(this.offer, failure(error));
    }
  }

  async tryIt() {
    if (!this.form.isValid()) return;
    await this.run({ step: "trial", n: N_TRIED, connection: this.form.connection() });
    if (!this.offer.hasChildNodes()) this.size({ step: "ask" });
  }
}

export function teacherScreen(_, signal) {
  const outgoing = state.project.outgoing_columns.map((name) => `“${name}”`).join(" with ");
  const purpose = "An LLM guesses the bulk, and the model learns from it as far as your answers bear it out.";
  const privacy = `Of each item only ${outgoing} goes, and only to the address that you give.`;
  return [heading("Teacher", `${purpose} ${privacy}`), new TeacherScreen(signal).element];
}
