// The fields that name an LLM. The project remembers all but the key and the number of items.

import { field, h } from "./dom.js";

let typed = { url: "", key: "" }; // until the page is closed or reloaded

const input = (attributes) => h("input", { autocomplete: "off", ...attributes });
const numberIn = (control) => (control.value === "" ? null : Number(control.value));

export class TeacherForm {
  /** `changed` is called when a job's size may have. */
  constructor(changed) {
    const example = "A complaint about a fee is billing, even if it names a parcel.";
    this.inputs = {
      url: input({ type: "url", required: "", placeholder: "http://localhost:11434/v1" }),
      model: input({ required: "", placeholder: "llama3.1" }),
      guidelines: h("textarea", { rows: 3, placeholder: example }),
      n_nearest: input({ type: "number", min: 0, max: 50, required: "", value: 0 }),
      batch_size: input({ type: "number", min: 1, required: "", value: 10 }),
      token_budget: input({ type: "number", min: 1, placeholder: "Twice the job's size" }),
      price: input({ type: "number", min: 0, step: "any", placeholder: "To see costs in money" }),
    };
    this.count = input({ type: "number", min: 1, required: "", value: 400 });
    this.secret = input({ type: "password", placeholder: "If it needs one" });
    const { url, model, guidelines, n_nearest: nearest, batch_size: batch, token_budget: budget, price } = this.inputs;
    this.element = h(
      "form.stack",
      { oninput: ({ target }) => target === this.secret || changed(), onsubmit: (event) => event.preventDefault() },
      field("Address of an OpenAI-compatible endpoint", url),
      h(".pair", field("Model", model), field("Key, which is never stored", this.secret)),
      field("Your guidelines, if any", guidelines),
      h(".pair", field("Items to ask about", this.count), field("Answered items to show it", nearest)),
      field("Items in a request: 1 keeps a text from swaying the others", batch),
      h(".pair", field("Token budget for a job, if any", budget), field("Price of a million tokens, if any", price)),
    );
  }

  fill(remembered) {
    for (const [name, control] of Object.entries(this.inputs)) control.value = remembered[name] ?? control.value;
    // Another tab may have named another server since, which must not get this key.
    if (typed.url === remembered.url) this.secret.value = typed.key;
  }

  isValid() {
    return this.element.reportValidity();
  }

  get n() {
    return numberIn(this.count);
  }

  /** Without the key. */
  connection() {
    const read = (control) => (control.type === "number" ? numberIn(control) : control.value.trim());
    return Object.fromEntries(Object.entries(this.inputs).map(([name, control]) => [name, read(control)]));
  }

  key() {
    typed = { url: this.connection().url, key: this.secret.value };
    return typed.key;
  }
}
