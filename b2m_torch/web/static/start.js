// The screen that makes a project: the items, their columns, the tags and the encoder.

import { events, get, post, refresh, state } from "./api.js";
import { ask, busy, count, empty, failure, field, h, heading, panel, put, reporting, select } from "./dom.js";
import { ENCODINGS, fileButton, upload } from "./files.js";

const ROLES = [["text", "Text"], ["image", "Image"], ["id", "Id"], ["feature", "Number or category"], ["answers", "People's answers"], ["guesses", "Guesses, as an LLM's"], ["shown", "Only show it"], ["ignored", "Leave it out"]];
const HEADERS = [["", "Work it out"], ["true", "Has the names"], ["false", "Is an item"]];
const ENCODERS = {
  english: ["English", "Learns from meanings too, and so from far fewer answers. A download of about 90 MB."],
  multilingual: ["Many languages", "The same for about 50 languages. About 500 MB."],
  "": ["Words only", "No download, and the quickest start."],
  images: ["Images", "Compares the pictures with the tags' names. A download of about 800 MB."],
};

export function startScreen(_, signal) {
  if (!state.is_owner) return empty("There is no project yet", "This page goes on as soon as its owner has made one.");
  const [steps, second, progress] = [h(".stack"), h(".stack"), h("div")];
  const [step, bar] = [h("p", { role: "status" }), h("progress", { "aria-label": "Progress" })];
  let isWorking = false;

  function showProgress() {
    const making = state.making ?? (isWorking && ["Starting"]);
    [steps.hidden, progress.hidden] = [Boolean(making), !making];
    if (making && step.textContent !== making[0]) put(step, making[0]);
    if (making?.[1] == null) bar.removeAttribute("value");
    else bar.value = making[1];
  }

  async function make(path, plan) {
    isWorking = true;
    showProgress();
    try {
      await post(path, plan);
    } finally {
      await refresh().catch(() => {});
      isWorking = false;
      showProgress();
    }
  }

  async function preview(name, source) {
    put(second, busy(`Reading ${name}`));
    const found = await post("preview", source).catch((error) => error);
    const reread = (option, read) => (event) => preview(name, { ...source, [option]: event.target.value ? read(event.target.value) : null });
    const options = /\.(csv|tsv|txt|xlsx)$/i.test(name) && h(".row", field("Encoding", select(ENCODINGS, source.encoding, { onchange: reread("encoding", String) })), field("The first row", select(HEADERS, String(source.header), { onchange: reread("header", JSON.parse) })));
    put(second, found instanceof Error ? panel(name, failure(found), options) : form(name, source, found, options, (plan) => make("project", plan)));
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
  const example = h("p.muted.centred", "Nothing at hand? ", h("button.link", { onclick: reporting(() => make("example")) }, "Try a made-up example"), " of 80 messages to a plant shop. It works offline.");
  put(steps, heading("Start a project", `It will be kept in ${state.folder}`), zone, example, second);
  put(progress, h(".empty", h("h1", "Making the project"), bar, step, h("p.muted", "You can close this tab and come back.")));
  events.addEventListener("state", showProgress, { signal });
  showProgress();
  return h(".narrow", steps, progress);
}

function form(name, source, { rows, columns, tags, optional }, options, make) {
  const roles = columns.map((column) => select(ROLES, column.role, { "aria-label": `The role of ${column.name}`, onchange: () => showEncoders() }));
  const head = h("thead", h("tr", columns.map((column, n) => h("th", { scope: "col" }, h("bdi", column.name), roles[n]))));
  const body = h("tbody", columns[0]?.cells.map((_, row) => h("tr", columns.map(({ cells }) => h("td", h("span.clipped", { dir: "auto" }, cells[row]))))));
  const typed = h("textarea", { rows: 7, value: tags.join("\n"), placeholder: "billing = Charges, invoices and cards\nshipping = Parcels and delivery\nurgent" });
  const [encoders, message] = [h(".options", { role: "radiogroup", "aria-label": "Encoder" }), h("div")];

  function showEncoders() {
    const has = (role) => roles.some(({ value }) => value === role);
    const names = has("image") ? ["images"] : has("text") ? ["english", "multilingual", ""] : [];
    const option = (value, n) => h("label", h("input", { type: "radio", name: "encoder", value, checked: n === 0 }), h(".about", h("strong", ENCODERS[value][0]), h("span.muted", ENCODERS[value][1])));
    if (encoders.dataset.names !== names.join()) put(encoders, names.length ? names.map(option) : h("p.muted", "Numbers and categories need none."));
    encoders.dataset.names = names.join();
  }

  let parents = {};
  const takeTags = reporting(async (file) => {
    ({ typed: typed.value, parents } = await post("tag-list", { path: await upload(file), encoding: source.encoding }));
  });
  const onsubmit = (event) => {
    event.preventDefault();
    put(message);
    const plan = { ...source, roles: Object.fromEntries(columns.map((column, n) => [column.name, roles[n].value])), optional, tags: typed.value, parents, encoder: encoders.querySelector(":checked")?.value || null };
    make(plan).catch((error) => (put(message, failure(error)), message.scrollIntoView()));
  };
  showEncoders();
  return h(
    "form.stack",
    { onsubmit },
    panel("1. Check the columns", h("p.muted", `${name} has ${count(rows, "item")}. These are the first.`), h(".scroller", h("table.preview", head, body)), options),
    panel("2. Name the tags", h("p", "No tags yet? Leave this empty, and you will get themes to choose from."), field("One on each line. A description after = helps people and the model. A line like [mood] starts a group of which exactly one applies, up to the next blank line.", typed), h(".row", fileButton("Upload a list of tags", takeTags))),
    panel("3. Choose the encoder", encoders),
    message,
    h(".row.end", h("button.primary", { type: "submit" }, "Make the project")),
  );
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
      h("p.muted", `${count(found.n_images, "image")} and ${count(found.n_texts, "text")} directly in this folder. Those in its subfolders are taken too.`),
    );
  }

  const content = [field("A folder on the machine that runs b2m. A table in it will do too.", path), entries];
  const dialog = ask({ title: "Choose a folder", content, confirm: "Use this folder", action: async () => void then(path.value, path.value) });
  open(".");
}
