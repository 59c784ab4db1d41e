// The screen that makes a project: the items, their columns, the tags and the encoder.

import { call, events, get, pause, post, refresh, state } from "./api.js";
import { ask, busy, count, empty, failure, field, h, heading, panel, put, reporting, select, toast } from "./dom.js";
import { ENCODINGS, fileButton, upload } from "./files.js";
import { newRequest } from "./outbox.js";
import { planForm } from "./plan.js";

const HEADERS = [["", "Work it out"], ["true", "Has the names"], ["false", "Is an item"]];

export function startScreen(_, signal) {
  if (!state.is_owner) return empty("There is no project yet", "This page goes on as soon as its owner has made one.");
  const [steps, second, progress] = [h(".stack"), h(".stack"), h("div")];
  const [step, bar] = [h("p", { role: "status" }), h("progress", { "aria-label": "Progress" })];
  const [wordsOnly, draft] = [h("button", { hidden: true }, "Go on with words only"), { roles: {}, parents: {} }];
  const cancel = h("button", { onclick: () => stop(() => toast("Cancelled. Nothing was made.")) }, "Cancel");
  let [isWorking, afterStop, latest] = [false, null, 0];
  let attempt; // the id of the one that is shown

  function showProgress() {
    const isOthers = isWorking && state.making?.id !== attempt;
    const making = isOthers ? { id: attempt, step: "Starting" } : state.making;
    [steps.hidden, progress.hidden] = [Boolean(making), !making];
    attempt = making?.id;
    if (making && step.textContent !== making.step) put(step, making.step);
    if (making?.share == null) bar.removeAttribute("value");
    else bar.value = making.share;
  }

  /** `withWords` makes it with no encoder, for when the download of one hangs. */
  async function make(path, plan, withWords) {
    [isWorking, afterStop, wordsOnly.hidden] = [true, null, !withWords];
    attempt = newRequest();
    wordsOnly.onclick = () => stop(withWords);
    showProgress();
    const error = await post(path, { ...plan, making: attempt }).then(() => null, (own) => own);
    await refresh().catch(() => {});
    [isWorking, wordsOnly.hidden] = [false, true];
    showProgress();
    if (error && !afterStop) throw error;
    if (!state.project) afterStop?.();
    else if (afterStop) toast("That came too late: the project had been made already, as first chosen.");
  }

  const stop = reporting(async (then) => {
    afterStop = then;
    const making = attempt;
    do await call("DELETE", "making", { making }).then(() => pause(1)); // the first can come before the work has begun
    while (isWorking && attempt === making);
  });

  async function preview(name, source) {
    put(second, busy(`Reading ${name}`));
    const own = ++latest;
    const found = await post("preview", source).catch((error) => error);
    if (own !== latest) return;
    const reread = (option, read) => (event) => preview(name, { ...source, [option]: event.target.value ? read(event.target.value) : null });
    const options = /\.(csv|tsv|txt|xlsx)$/i.test(name) && h(".row", field("Encoding", select(ENCODINGS, source.encoding, { onchange: reread("encoding", String) })), field("The first row", select(HEADERS, String(source.header), { onchange: reread("header", JSON.parse) })));
    put(second, found instanceof Error ? panel(name, failure(found), options) : planForm(name, source, found, options, draft, (plan, withWords) => make("project", plan, withWords)));
    second.scrollIntoView({ behavior: "smooth" });
  }

  async function take(file) {
    put(second, busy(`Uploading ${file.name}`));
    await upload(file).then((path) => preview(file.name, { path }), (error) => put(second, failure(error)));
  }

  const zone = h(".drop", h("h2", "Drop a table here"), h("p.muted", `CSV, Excel, Parquet or JSON Lines, with one item in each row. Up to ${state.most_upload_bytes / 2 ** 20} MiB.`), h(".row", fileButton("Choose a file", take, ".primary"), h("button", { onclick: () => chooseOnServer((name, path) => preview(name, { path })) }, "Choose a folder of texts or images")));
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", name === "dragover");
      if (name === "drop" && event.dataTransfer.files[0]) take(event.dataTransfer.files[0]);
    }, { signal });
  }
  const example = h("p.muted.centred", !state.has_example && "Nothing at hand? ", h("button.link", { onclick: reporting(() => make("example")) }, state.has_example ? "Go on with the example" : "Try a made-up example"), " of 1,200 messages to a plant shop. It works offline.");
  put(steps, heading("Start a project", "First choose the texts or images that you want to tag."), zone, example, second, h("p.muted.small.centred", `The project will be kept in ${state.folder}`));
  put(progress, h(".empty", h("h1", "Making the project"), bar, step, h("p.muted", "You can close this tab and come back."), h(".row", cancel, wordsOnly)));
  events.addEventListener("state", showProgress, { signal });
  showProgress();
  return h(".narrow", steps, progress);
}

function chooseOnServer(then) {
  const [entries, path] = [h(".entries"), h("input", { onchange: () => open(path.value) })];

  async function open(wanted) {
    const found = await get("folder", { path: wanted }).catch((error) => error);
    if (found instanceof Error) return put(entries, failure(found));
    path.value = found.path;
    const entry = (text, onclick) => h("button.quiet", { onclick }, h("bdi", text));
    put(
      entries,
      found.parent && entry("↑ Up", () => open(found.parent)),
      found.folders.map(([name, own]) => entry(`${name}/`, () => open(own))),
      found.tables.map(([name, own]) => entry(name, () => (dialog.close(), then(name, own)))),
      h("p.muted", `${count(found.n_images, "image")} and ${count(found.n_texts, "text")} directly in this folder. Those in its subfolders are taken too. PDF and Word files count as texts.`),
    );
  }

  const content = [field("A folder on the machine that runs b2m. A table in it will do too.", path), entries];
  const dialog = ask({ title: "Choose a folder", content, confirm: "Use this folder", action: async () => void then(path.value, path.value) });
  open(".");
}
