// The form from which a project is made: its columns, tags and encoder.

import { post } from "./api.js";
import { count, failure, field, h, panel, put, select } from "./dom.js";
import { fileButton, upload } from "./files.js";

const ROLES = [["text", "Text"], ["image", "Image"], ["id", "Id"], ["feature", "Number or category"], ["answers", "People's answers"], ["guesses", "Guesses, as an LLM's"], ["shown", "Only show it"], ["ignored", "Leave it out"]];
const ENCODERS = {
  english: ["English", "Learns from meanings too, and so from far fewer answers. A download of about 90 MB."],
  multilingual: ["Many languages", "The same for about 50 languages. About 500 MB."],
  "": ["Words only", "No download, and the quickest start."],
  images: ["Images", "Compares the pictures with the tags' names. A download of about 800 MB."],
};

/** `draft` has what the person has chosen, and outlives the form. `make` takes the plan, and a way to do without its encoder. */
export function planForm(name, source, { rows, columns, tags, optional }, options, draft, make) {
  const place = (n) => `${name} ${n} of ${columns.length}`; // another encoding or first row changes the names
  const roles = columns.map((column, n) => select(ROLES, draft.roles[place(n)] ?? column.role, { "aria-label": `The role of ${column.name}`, onchange: () => ((draft.roles[place(n)] = roles[n].value), showEncoders()) }));
  const preview = h(".preview", columns.map(({ name: own, cells }, n) => h("div", h("strong", h("bdi", own)), roles[n], cells.map((cell) => h("span.clipped", { dir: "auto" }, cell)))));
  const typed = h("textarea", { rows: 7, dir: "auto", value: draft.tags ?? tags.join("\n"), placeholder: "billing = Charges, invoices and cards\nshipping = Parcels and delivery\nurgent", oninput: () => (draft.tags = typed.value) });
  const encoders = h(".options", { role: "radiogroup", "aria-label": "Encoder", onchange: (event) => (draft.encoder = event.target.value) });
  const messages = { columns: h("div"), tags: h("div"), encoder: h("div") };

  function showEncoders() {
    const has = (role) => roles.some(({ value }) => value === role);
    const names = has("image") ? ["images"] : has("text") ? ["english", "multilingual", ""] : [];
    const chosen = names.includes(draft.encoder) ? draft.encoder : names[0];
    const option = (value) => h("label", h("input", { type: "radio", name: "encoder", value, checked: value === chosen }), h(".about", h("strong", ENCODERS[value][0]), h("span.muted", ENCODERS[value][1])));
    put(encoders, names.length ? names.map(option) : h("p.muted", "Numbers and categories need none."));
  }

  function show(error, part, ...more) {
    put(messages[part], h(".stack", failure(error), more));
    if (part === "tags") typed.focus();
    messages[part].scrollIntoView({ block: "center" });
  }

  async function takeTags(file) {
    put(messages.tags);
    try {
      ({ typed: draft.tags, parents: draft.parents } = await post("tag-list", { path: await upload(file), encoding: source.encoding }));
      typed.value = draft.tags;
    } catch (error) {
      show(error, "tags");
    }
  }

  function submit() {
    for (const message of Object.values(messages)) put(message);
    const encoder = encoders.querySelector(":checked")?.value || null;
    const withWords = encoder && encoder !== "images" && (() => ((draft.encoder = ""), showEncoders(), submit()));
    const plan = { ...source, roles: Object.fromEntries(columns.map((column, n) => [column.name, roles[n].value])), optional, tags: typed.value, parents: draft.parents, encoder };
    make(plan, withWords).catch((error) => show(error, error.part ?? "encoder", error.part === "encoder" && withWords && h(".row", h("button", { onclick: withWords }, "Go on with words only"))));
  }

  showEncoders();
  return h(
    "form.stack",
    { onsubmit: (event) => (event.preventDefault(), submit()) },
    panel("1. Check the columns", h("p.muted", `${name} has ${count(rows, "item")}. These are the first.`), preview, messages.columns, options),
    panel("2. Name the tags", h("p", "No tags yet? Leave this empty, and you will get themes to choose from."), field("One on each line. A description after = helps people and the model. A line like [mood] starts a group of which exactly one applies, up to the next blank line.", typed), messages.tags, h(".row", fileButton("Upload a list of tags", takeTags))),
    panel("3. Choose how it reads", encoders, messages.encoder),
    h(".row.end", h("button.primary", { type: "submit" }, "Make the project")),
  );
}
