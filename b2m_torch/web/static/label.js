// The screen for labelling: one item at a time.

import { events, groups, pause, post, refresh, state, tagName, tagOptions, tags } from "./api.js";
import { busy, chip, count, empty, failure, h, key, loading, put, select, toast } from "./dom.js";
import { itemView, markWords } from "./item.js";
import { newRequest, send } from "./outbox.js";
import { Picker } from "./picker.js";
import { askForTag } from "./tags.js";
import { Trail } from "./trail.js";

const MODES = {
  informative: ["Most informative", "The items that teach the model most.", "Every item has an answer, or is with someone else."],
  hunt: ["Hunt a tag", "The items likeliest to have this tag.", "No item is left that could have this tag."],
  audit: ["Audit", "Random items with no suggestions. They measure the model, and never teach it.", "Every item has an answer, or is with someone else."],
  review: ["Review", "Disagreements and broken groups first, then the answers that the model doubts most.", "No answer needs a second look. A review needs five answers or a disagreement."],
};

export function labelScreen(parameters, signal) {
  const screen = new LabelScreen(parameters, signal);
  return [h("h1.unseen", "Label"), screen.modeBar(), screen.stage];
}

class LabelScreen {
  constructor(parameters, signal) {
    this.signal = signal;
    this.trail = new Trail();
    const kind = parameters.get("mode") in MODES ? parameters.get("mode") : "informative";
    const wanted = Number(parameters.get("tag") ?? NaN);
    this.mode = { kind, tag: kind !== "hunt" ? null : tagName(wanted) ? wanted : tagOptions()[0][0] };
    this.chosenItem = parameters.get("item"); // from Browse, to which it then returns
    this.picker = new Picker((name) => askForTag({ name }, (id) => this.giveNewTag(id)));
    this.stage = h(".stage");
    this.saved = h("span.saved", { role: "status" });
    this.spoken = h(".unseen", { "aria-live": "polite" });
    document.addEventListener("keydown", (event) => this.press(event), { signal });
    events.addEventListener("state", () => this.followTags(), { signal });
    this.work(() => this.resume());
  }

  modeBar() {
    const link = (kind) => h("a", { href: `#label?mode=${kind}`, "aria-current": kind === this.mode.kind && !this.chosenItem ? "true" : null }, MODES[kind][0]);
    const onchange = (event) => (location.hash = `label?mode=hunt&tag=${event.target.value}`);
    return h(
      ".row.modes",
      h(".segments", { role: "group", "aria-label": "Mode" }, Object.keys(MODES).map(link)),
      this.mode.kind === "hunt" && select(tagOptions(), this.mode.tag, { "aria-label": "The tag to hunt", onchange }),
      h("span.muted.grow", this.chosenItem ? "An item that you chose." : MODES[this.mode.kind][1]),
      this.saved,
      this.spoken,
    );
  }

  /** One action at a time: a key that is pressed meanwhile must not answer an item that nobody has seen. */
  async work(action) {
    if (this.isBusy) return;
    this.stage.ariaBusy = this.isBusy = true;
    try {
      await action();
    } catch (error) {
      if (this.card) toast(error.message);
      else put(this.stage, h(".empty", failure(error), h("a.button", { href: "#browse" }, "Browse the items")));
    }
    this.stage.ariaBusy = this.isBusy = false;
  }

  async resume() {
    if (this.chosenItem !== null) {
      put(this.stage, busy("Opening the item"));
      return this.show(await post("open", { item: this.chosenItem }));
    }
    const { open } = this.trail;
    if (open && JSON.stringify(open.mode) === JSON.stringify(this.mode)) return this.show(open.card);
    await this.giveBack();
    await this.advance();
  }

  async giveBack() {
    const { open } = this.trail;
    this.trail.hold(null);
    if (open) await send("give-back", { item: open.card.id });
  }

  async advance() {
    this.card = null;
    if (!this.stage.firstChild) put(this.stage, busy("Picking the items"));
    while (!this.signal.aborted) {
      const reply = await post("next", this.mode).catch(async (error) => {
        if (error.isFinal) throw error;
        await pause(1);
        return { waiting: true, progress: ["Waiting for the server"] };
      });
      if (reply.card && this.signal.aborted) return send("give-back", { item: reply.card.id });
      if (reply.card) {
        this.trail.hold(reply.card, this.mode);
        return this.show(reply.card);
      }
      if (!reply.waiting) return this.showEnd();
      put(this.stage, busy(reply.progress?.[0] ?? "Picking the items"));
    }
  }

  showEnd() {
    const back = this.trail.steps.length > 0 && this.button("Back", "←", () => this.move(-1));
    const again = this.button("Look again", null, () => this.advance());
    const actions = h(".row", back, again, h("a.button.primary", { href: "#quality" }, "See the quality"));
    put(this.stage, empty("Nothing is left here", MODES[this.mode.kind][2], actions));
  }

  /** `step` is there for an item that has been gone back to. */
  async show(card, step = null, answer = step?.answer) {
    if (card.tags_version !== state.project.tags_version) await refresh().catch(() => {});
    Object.assign(this, { card, step, version: state.project.tags_version });
    this.view = itemView(card, 1600);
    this.reasons = h(".reasons");
    const about = h(".row.muted.small", h("bdi.grow", card.id), step && h("strong", step.postponed ? "Postponed earlier" : "Answered earlier"));
    const item = h("section.panel.shown", { "aria-label": "Item", tabindex: 0, "data-item": card.id }, about, this.view, this.others(card), this.reasons);
    put(this.stage, item, h("section.panel.answer", { "aria-label": "Answer" }, card.question === null ? this.choices(card, answer) : this.question(card)), this.toolbar(card));
    put(this.spoken, card.fields.map(({ value }) => value.slice(0, 300)).join(". ") || `Item ${card.id}`);
  }

  others({ others, doubt }) {
    const take = (answer) => (this.picker.show(this.card, answer), this.picker.focus());
    const line = ({ by, ...answer }) =>
      h(
        ".row",
        h("bdi.muted", by || "No name"),
        answer.present.length ? answer.present.map((id) => chip(tagName(id))) : "No tag",
        others.length > 1 && h("button.link.small", { onclick: () => take(answer) }, "Use this answer"),
      );
    const isOdd = doubt && others.length < 2;
    return others.length > 0 && h(".others", h("h3", others.length > 1 ? "What people said" : "The answer so far"), others.map(line), isOdd && h("p.muted", doubt.startsWith("needs") ? `It ${doubt}.` : `The model doubts that it ${doubt}.`));
  }

  choices(card, answer) {
    this.picker.show(card, answer);
    const source = card.learned_from ? `Suggested by a model of ${count(card.learned_from, "answer")}` : "Guessed from the tags' names";
    const unsuggested = card.kind === "informative" && state.project.labelled ? "A second opinion, with no suggestions" : "No suggestions";
    return [
      this.picker.input,
      h("p.muted.small", card.given || this.step?.answer ? "Change the answer, or save it as it is" : card.suggested ? source : unsuggested),
      this.picker.list,
      h(".row.saving", this.picker.summary, this.button("Save", "↵", () => this.save(), ".primary")),
    ];
  }

  question(card) {
    const tag = tags().find(({ id }) => id === card.question);
    const [yes, no] = [true, false].map((isGiven) => () => this.answerQuestion(isGiven));
    const text = h("p.muted", "The item has an answer that leaves this tag open.");
    return h(".empty", h("h2", "Does it have ", h("bdi", tag?.name), "?"), h("p", tag?.description), text, h(".row", this.button("No", "N", no), this.button("Yes", "Y", yes, ".primary")));
  }

  toolbar(card) {
    const hasPast = this.trail.steps.length > 0 && !this.chosenItem;
    return h(
      ".row.toolbar",
      this.button("Back", "←", () => this.move(-1), "", !hasPast),
      this.button("Undo", "Ctrl Z", () => this.undo(), "", !hasPast),
      this.button(this.step ? "Forward" : "Postpone", "→", () => this.forward(), "", card.kind === "audit" && !this.step),
      card.question === null && !groups().size && this.button("No tag applies", "0", () => this.save({ present: [], unsure: [] })),
      this.button("Why?", ".", async () => this.explain(), "", !card.probabilities),
      card.question === null && h("span.muted.small.grow.keys", key("1"), "–", key("9"), " toggle · ", key("↑"), key("↓"), key("Space"), " choose · ", key("?"), " unsure"),
    );
  }

  button(text, shortcut, action, kind = "", disabled = false) {
    return h(`button${kind}`, { disabled, onclick: () => this.work(action) }, text, shortcut && key(shortcut));
  }

  save(fixed = {}) {
    const open = this.picker.openGroup();
    if (open) return toast(`Choose one tag of ${open}, or press ? if you are unsure.`);
    const answer = { ...this.picker.answer(), ...fixed };
    return this.record("answer", { item: this.card.id, settles: this.card.settles, ...answer }, { answer });
  }

  answerQuestion(isGiven) {
    return this.record("answer-tag", { items: [this.card.id], tag: this.card.question, is_given: isGiven }, {});
  }

  async record(path, body, done) {
    const [request, { open }] = [newRequest(), this.trail];
    if (!this.chosenItem) this.trail.add({ card: this.card, request, ...done }); // first, so that a reload goes on from here
    put(this.saved, "Saving…");
    try {
      await send(path, { request, ...body });
    } catch (error) {
      if (!this.chosenItem) this.trail.drop();
      this.trail.hold(open?.card, open?.mode);
      put(this.saved, "Not saved");
      throw error;
    }
    put(this.saved, done.postponed ? "Postponed" : "✓ Saved");
    if (this.chosenItem) location.hash = "browse";
    else await this.resume();
    refresh().catch(() => {});
  }

  forward() {
    if (this.step) return this.move(1);
    if (this.card.kind === "audit") return toast("Skipping hard items would flatter the model. Mark a tag as unsure with ?.");
    return this.record("postpone", { item: this.card.id }, { postponed: true });
  }

  move(direction) {
    const { recent } = this.trail;
    const place = (this.step && this.card ? recent.findIndex(({ card }) => card.id === this.card.id) : recent.length) + direction;
    if (place >= recent.length) return this.resume();
    if (place >= 0 && !this.chosenItem) return this.show(recent[place].card, recent[place]);
  }

  async undo() {
    const last = this.trail.steps.at(-1);
    if (!last || this.chosenItem) return;
    await (last.postponed ? send("postpone", { item: last.card.id, undo: true }) : send("undo", { request: last.request }));
    this.trail.drop();
    put(this.saved, "Undone");
    refresh().catch(() => {});
    const earlier = this.trail.recent.find(({ card }) => card.id === last.card.id);
    if (earlier) return this.show(earlier.card, earlier);
    await this.giveBack();
    this.trail.hold(last.card, this.mode);
    await this.show(last.card, null, last.answer);
  }

  explain() {
    const { card, view } = this;
    if (!card.probabilities) return;
    markWords(view, []);
    if (this.reasons.firstChild) return put(this.reasons);
    const current = card.question ?? this.picker.rows[this.picker.current]?.id;
    const wanted = [...new Set([current, ...card.suggested])].filter((id) => tagName(id)).slice(0, 4);
    const speaking = (effects) => Object.keys(effects).filter((name) => effects[name] > 0);
    const reason = ({ tag, words, nearest }) => {
      const alike = nearest.find((other) => other.has_tag);
      const shown = speaking(words).length ? speaking(words).map((word) => h("mark", word)) : h("span.muted", "No single word stands out.");
      return h("div", h(".row", h("strong", h("bdi", tag)), shown), alike && !card.has_image && h("p.muted.small.clipped", `Like: ${alike.text}`));
    };
    put(this.reasons, loading("Weighing the words", post("explain", { item: card.id, tags: wanted }), (reasons) => {
      markWords(view, reasons.flatMap(({ words }) => speaking(words)));
      return [h("h3", "The words that speak for each tag"), reasons.map(reason)];
    }));
  }

  followTags() {
    if (this.card?.question !== null || this.version === state.project.tags_version) return;
    this.version = state.project.tags_version;
    this.picker.followTags();
  }

  giveNewTag(id) {
    this.picker.marks.set(id, "present");
    this.picker.clear();
  }

  press(event) {
    const { target, key: pressed } = event;
    const isTheControls = target.closest("a, select, button:not(.tag, .add)") && ["Enter", " "].includes(pressed);
    const isScrolling = target.matches(".shown") && ["ArrowUp", "ArrowDown"].includes(pressed);
    if (document.querySelector("dialog") || target.matches("select") || isTheControls || isScrolling || event.isComposing) return;
    const hasModifier = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    if (hasModifier ? pressed.toLowerCase() !== "z" : event.altKey && pressed.length > 1) return;
    const pages = { PageDown: 1, PageUp: -1 }[pressed];
    if (pages) return event.preventDefault(), this.stage.querySelector(".shown")?.scrollBy(0, (pages * innerHeight) / 3);
    if (pressed === "Tab" || /^F\d/.test(pressed)) return;
    if (this.isBusy || (event.repeat && ["Enter", "0", "ArrowRight", "y", "n"].includes(pressed))) return event.preventDefault();
    const isChoosing = this.card?.question === null;
    if (!hasModifier && isChoosing && this.picker.press(event)) return;
    const actions = {
      ArrowLeft: () => this.move(-1),
      ...(hasModifier && { z: () => this.undo() }),
      ...(this.card && { ArrowRight: () => this.forward(), ".": () => this.explain() }),
      ...(isChoosing && { Enter: () => this.save() }),
      ...(isChoosing && !groups().size && { 0: () => this.save({ present: [], unsure: [] }) }),
      ...(this.card && !isChoosing && { y: () => this.answerQuestion(true), n: () => this.answerQuestion(false) }),
    };
    const action = actions[pressed.length === 1 ? pressed.toLowerCase() : pressed];
    if (!action) return;
    event.preventDefault();
    this.work(action);
  }
}
