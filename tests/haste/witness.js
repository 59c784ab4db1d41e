// Runs before the page's own scripts, and uses none of them. It reports each press with what was on the screen,
// and each request with the press that caused it.

(() => {
  // These start a job or a download, or would call an LLM. The last asks the server before it stores, so its press
  // cannot be told.
  const AVOIDED =
    /Find themes|Download|Tagged file|^Answers$|^Tagger$|Table for|Codebook|Try it|See the size|Make up|Verdict|instead/;

  const report = (record) => console.debug(`witness ${JSON.stringify(record)}`);
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const textOf = (selector) => one(selector)?.textContent ?? null;
  const topDialog = () => all("dialog[open]").at(-1); // a question that comes late may lie over another dialog

  const names = {}; // that each tag has had, as another tab may rename one that is on the screen
  const dialogs = new WeakMap(); // since when each is there, and the control that opened it
  let card = null;
  let press = null;

  new MutationObserver(() => {
    const dialog = topDialog();
    if (dialog && !dialogs.has(dialog)) dialogs.set(dialog, { since: performance.now(), opener: press?.control });

    const element = one(".shown[data-item]");
    if (element === card?.element) return;
    card = element && { element, item: element.dataset.item, since: performance.now(), isTouched: false };
  }).observe(document, { childList: true, subtree: true });

  function nameOf(target) {
    const control = target.closest("button, a, input, select, summary");
    return control && (control.ariaLabel ?? control.firstChild?.textContent ?? "");
  }

  function dialogView() {
    const dialog = topDialog();
    if (!dialog) return null;
    const within = (selector) => [...dialog.querySelectorAll(selector)];
    return {
      text: dialog.textContent,
      values: within("select, input:not([type=checkbox])").map((field) => field.value),
      ticked: within(":checked + bdi").map((name) => name.textContent),
      ...dialogs.get(dialog),
    };
  }

  function screenView(event) {
    // Ctrl+Z does not go by the focus. It undoes the last step of labelling, or else what the message says.
    const undone = one(".stage, .checking") ? document.body : one("#toast");
    const used = event.ctrlKey ? undone : event.target;
    return {
      screen: location.hash.split("/")[1] ?? "label",
      card: card && { item: card.item, since: card.since, isTouched: card.isTouched },
      ticks: all(".chosen .chip.given").map((chip) => chip.textContent),
      question: textOf(".answer h2 bdi, .question .name"),
      saved: textOf(".saved"),
      dialog: dialogView(),
      toast: used.closest("#toast")?.textContent ?? null,
      entry: used.closest("[data-request]")?.dataset.request ?? null,
      selected: all(".results :checked").map((box) => box.ariaLabel),
      selection: textOf(".bulk [role=status]"),
      bulkTag: one(".deciding select")?.value ?? null,
      themes: all(".themes :checked").map((box) => box.closest("li").querySelector("input.grow").value),
    };
  }

  function hear(event) {
    if (!event.isTrusted || ["Control", "Shift"].includes(event.key)) return;
    if (event.type === "click" && (event.detail === 0 || press?.time === event.timeStamp)) return; // passed on
    const control = nameOf(event.target);
    const key = event.type === "click" ? null : `${event.ctrlKey ? "Control+" : ""}${event.key}`;
    const time = event.timeStamp;
    const isChoosing = key ? /^[1-9?]$|^ $/.test(key) : event.target.closest(".choices, .others");
    const isNaming = key === "Enter" && (one(".answer input")?.value || one("dialog[open]"));
    press = { time, at: performance.timeOrigin + time, key, control, ...screenView(event) };
    if (card && (isChoosing || isNaming || press.dialog)) card.isTouched = true;
    report(press);
  }
  addEventListener("keydown", hear, { capture: true });
  addEventListener("click", hear, { capture: true });

  /** No pointer aims at an avoided control, but Enter in a field clicks its form's button, and a screen may shift. */
  function avoid(event) {
    if (!AVOIDED.test(nameOf(event.target))) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  addEventListener("click", avoid, { capture: true });

  // An answer may wait in the browser's storage, so its cause is the press during which it was put there.
  const causes = new Map();
  const setItem = Storage.prototype.setItem;
  Storage.prototype.setItem = function (name, value) {
    if (name.startsWith("b2m-outbox")) {
      const { path, body } = JSON.parse(value);
      const letter = `api/${path} ${JSON.stringify(body)}`;
      causes.set(letter, [...(causes.get(letter) ?? []), press]);
    }
    setItem.call(this, name, value);
  };

  const CHANGES = /^api\/(answer|postpone|undo|redo|tags|group|themes\/|items|promise$|overlap|links$)/;
  const plainFetch = fetch;
  let nUnderWay = 0;
  window.isIdle = () => nUnderWay === 0 && [...causes.values()].flat().length === 0;
  window.fetch = async (path, options) => {
    const isChange = CHANGES.test(path);
    nUnderWay += isChange;
    try {
      return await watchedFetch(path, options, isChange);
    } finally {
      nUnderWay -= isChange;
    }
  };

  async function watchedFetch(path, options, isChange) {
    const { method, body } = options;
    const cause = causes.get(`${path} ${body}`)?.shift() ?? press;
    const setting = document.activeElement?.ariaValueText ?? document.activeElement?.selectedOptions?.[0]?.text;
    const response = await plainFetch(path, options);
    if (response.headers.get("Content-Type") !== "application/json") return response;
    const reply = await response.json();
    const route = path.slice("api/".length);
    for (const tag of route === "state" ? reply.project.tags : []) {
      names[tag.id] = [...new Set([...(names[tag.id] ?? []), tag.name])];
    }
    if (isChange)
      report({ method, route, body: JSON.parse(body), status: response.status, reply, cause, setting, names });
    return new Response(JSON.stringify(reply), response);
  }

  /** Where the controls are that a pointer could hit, once each is scrolled to. */
  window.aimAt = (selector, share) => {
    const place = topDialog() ?? document;
    const isMeant = (own) => own.checkVisibility() && !own.disabled && !AVOIDED.test(nameOf(own));
    const controls = [...place.querySelectorAll(place === document ? selector : "button, input, select")].filter(
      isMeant,
    );
    const control = controls[Math.floor(share * controls.length)];
    if (!control) return null;
    control.scrollIntoView({ block: "center" });
    const isPicker = control.matches("select, [type=range]"); // a select's list is the browser's, and takes keys
    if (isPicker) control.focus();
    const { x, y, width, height } = control.getBoundingClientRect();
    const isField = control.matches("input:not([type=checkbox], [type=range]), textarea");
    return { x: x + width / 2, y: y + height / 2, isPicker, isField };
  };
})();
