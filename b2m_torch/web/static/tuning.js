// The owner's panel for fine-tuning the encoder, and for a classifier that runs elsewhere.

import { get, post, refresh, state } from "./api.js";
import { h, panel, put, reporting, saveAs } from "./dom.js";
import { progress, watch } from "./job.js";
import { asSeen } from "./seen.js";
import { announce, onTurn } from "./undo.js";

const WORKING = { tune: "Fine-tuning the encoder", export: "Training the classifier" };

/** `changed` is called when the model has. */
export function tuningPanel(signal, changed) {
  const [outcome, buttons, bar] = [h(".stack", { role: "status" }), h(".row"), progress("tuning", () => look())];
  const button = (text, step) => h("button", { onclick: reporting(() => post("tuning", { step }).then(look)) }, text);
  const download = reporting(async () => saveAs(await get("tuning/export"), "classifier.zip"));
  const offer = (seconds) => {
    const time = new Date(1000 * seconds).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
    return h(".row", h("button.primary", { onclick: download }, "Download the classifier"), h("span.muted.small", `Made on ${time}, from the answers and tags of that time.`));
  };
  let shownNetwork = state.project.network;
  let lastJob;
  let remark; // on the job that has just ended, until the network changes again

  function draw() {
    const { network } = state.project;
    const change = asSeen(network, () => refresh().then(drawAfterChange));
    const remove = reporting(() => change("DELETE", "tuning/network").then(announce).then(refresh).then(drawAfterChange));
    put(buttons, button(network ? "Fine-tune again" : "Fine-tune", "tune"), network && h("button", { onclick: remove }, "Remove the fine-tuning"), button("Make a classifier for transformers", "export"));
    const words = remark ?? (network ? "The encoder is fine-tuned." : null);
    put(outcome, lastJob.error ? h("p.error", { role: "alert" }, lastJob.error) : words && h("p", words), lastJob.exported_at && offer(lastJob.exported_at));
    if (shownNetwork !== network) changed();
    shownNetwork = network;
  }

  function drawAfterChange() {
    remark = null;
    if (lastJob) draw();
  }

  const look = watch("tuning", signal, async (job) => {
    bar.show(job, WORKING[job.step]);
    buttons.hidden = outcome.hidden = job.is_running;
    if (job.is_running) return;
    await refresh().catch(() => {});
    lastJob = job;
    remark = job.step === "stop" ? "Stopped." : job.result?.words;
    draw();
  });
  onTurn(signal, drawAfterChange);
  return panel("Fine-tuning", h("p.muted", "Adapts the model's reading of texts to your tags. It takes some minutes, and is kept only if it helps on items that it has not seen."), outcome, bar, buttons);
}
