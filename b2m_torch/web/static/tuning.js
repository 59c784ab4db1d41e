// The owner's panel for fine-tuning the encoder, and for a classifier that runs elsewhere.

import { get, post, refresh, state } from "./api.js";
import { h, panel, put, reporting, saveAs, singleClick } from "./dom.js";
import { progress, watch } from "./job.js";

const WORKING = { tune: "Fine-tuning the encoder", undo: "Going back", export: "Training the classifier" };

/** `changed` is called when the model has. */
export function tuningPanel(signal, changed) {
  const [outcome, buttons, bar] = [h(".stack", { role: "status" }), h(".row"), progress("tuning", () => look())];
  const button = (text, step) => h("button", { onclick: singleClick(reporting(() => post("tuning", { step }).then(look))) }, text);
  const download = reporting(async () => saveAs(await get("tuning/export"), "classifier.zip"));
  const offer = (seconds) => {
    const time = new Date(1000 * seconds).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
    return h(".row", h("button.primary", { onclick: download }, "Download the classifier"), h("span.muted.small", `Made on ${time}, from the answers and tags of that time.`));
  };
  let wasTuned = state.project.is_tuned;
  let wasRunning = false;
  const look = watch("tuning", signal, async (job) => {
    bar.show(job, WORKING[job.step]);
    buttons.hidden = outcome.hidden = job.is_running;
    const hasEnded = wasRunning && job.step === "tune";
    if ((wasRunning = job.is_running)) return;
    await refresh().catch(() => {});
    const isTuned = state.project.is_tuned;
    put(buttons, button(isTuned ? "Fine-tune again" : "Fine-tune", "tune"), isTuned && button("Undo fine-tuning", "undo"), button("Make a classifier for transformers", "export"));
    const words = job.step === "stop" ? "Stopped." : (job.result?.words ?? (isTuned ? "The encoder is fine-tuned." : null));
    put(outcome, job.error ? h("p.error", { role: "alert" }, job.error) : words && h("p", words), job.exported_at && offer(job.exported_at));
    if (wasTuned !== (wasTuned = isTuned) || (hasEnded && isTuned)) changed();
  });
  return panel("Fine-tuning", h("p.muted", "Adapts the model's reading of texts to your tags. It takes some minutes, and is kept only if it helps on items that it has not seen."), outcome, bar, buttons);
}
