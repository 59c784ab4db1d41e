// The screen for labelling: one item at a time.

import { go } from "./address.js";
import { events, groups, pause, post, refresh, state, tagName, tagOptions, tags } from "./api.js";
import { checkScreen } from "./check.js";
import { othersView, overtakenView, reasonsView } from "./context.js";
import { busy, count, empty, failure, focusCancel, h, key, number, put, select, toast } from "./dom.js";
import { Glance } from "./haste.js";
import { itemView, markWords } from "./item.js";
import { isComposing, isUndo, keyOf } from "./keys.js";
import { Marks, tagsInView } from "./marks.js";
import { modeLinks } from "./modes.js";
import { newRequest, send } from "./outbox.js";
import { JUMP_KEY, Passages, quoteView } from "./passages.js";
import { Picker } from "./picker.js";
import { nextLine } from "./steps.js";
import { askForTag } from "./tags.js";
import { Trail } from "./trail.js";
import { outcomeOf } from "./undo.js";

const UNSAVED = "Not saved yet";
const MODES = {
  informative: ["Tick the tags that apply, and save. These items teach the model most.", "Every item has an answer, or is with someone else."],
  hunt: ["The items likeliest to have this tag.", "No item is left that could have this tag."],
  audit: ["Random items with no suggestions. They measure the model, and never teach it.", "Every item has an answer, or is with someone else."],
  review: ["Disagreements and broken groups first, then the answers that the model doubts most.", "No answer needs a second look. A review needs five answers or a disagreement."],
};

export function labelScreen(parameters, signal) {
  if (parameters.get("mode") === "check") return checkScreen(parameters, signal);
  const screen = new LabelScreen(parameters, signal);
  return [h("h1.unseen", "Label"), screen.modeBar(), screen.stage];
}

/** What has become of a step of the trail that the person has gone back to. */
function history({ given, question, is_gone: isGone }, { postponed, answer, isGiven }) {
  if (isGone) return "Taken out of the project since";
  const ticks = ({ present }) => String(present.toSorted());
  if (postponed) return given ? "Answered elsewhere since" : "Postponed earlier";
  if (!given || (!answer && given.unsure.includes(question))) return "Answered earlier, and undone since";
  const isSame = answer ? ticks(given) === ticks(answer) : given.present.includes(question) === isGiven;
  return isSame ? "Answered earlier" : "Answered earlier, and changed since";
}

class LabelScreen {
  constructor(parameters, signal) {
    this.signal = signal;
    this.trail = new Trail();
    const kind = parameters.get("mode") in MODES ? parameters.get("mode") : "informative";
    const wanted = Number(parameters.get("tag") ?? NaN);
    this.mode = { kind, tag: kind !== "hunt" ? null : tagName(wanted) ? wanted : tagOptions()[0][0] };
    this.chosenItem = parameters.get("item"); // from another screen, to which it then returns
    this.origin = parameters.get("from") === "history" ? "history" : "browse";
    this.picker = new Picker((name) => this.offerNewTag(name), () => this.keepTicks(), (id) => this.jump(id));
    this.stage = h(".stage");
    this.stage.addEventListener("click", (event) => this.guardTicks(event), { capture: true });
    this.glance = new Glance(() => this.showBusy());
    this.saved = h("span.saved", { role: "status" });
    this.progress = h("span.row.small", { role: "status" });
    this.spoken = h(".unseen", { "aria-live": "polite" });
    document.addEventListener("keydown", (event) => this.press(event), { signal });
    events.addEventListener("state", () => (this.followTags(), this.showProgress()), { signal });
    this.showProgress();
    this.work(() => this.resume());
  }

  modeBar() {
    const onchange = (event) => go(`label?mode=hunt&tag=${event.target.value}`);
    const about = this.chosenItem ? "An item that you chose." : MODES[this.mode.kind][0];
    const isLed = !this.chosenItem && (this.mode.kind === "informative" || (this.mode.kind === "audit" && state.project.first_step?.action === "audit"));
    return h(
      ".row.modes",
      modeLinks(this.chosenItem ? null : this.mode.kind),
      this.mode.kind === "hunt" && select(tagOptions(), this.mode.tag, { "aria-label": "The tag to hunt", onchange }),
      h(".grow", isLed ? nextLine(this.signal, this.mode.kind, about) : h("p.muted", about)),
      this.progress,
      this.saved,
      this.spoken,
    );
  }

  showProgress() {
    const { items, labelled, audited, useful_audit: useful } = state.project;
    const aim = Math.min(useful, Math.max(items - labelled, audited)); // a small pool has no more
    const done = audited < useful ? "and no item is left" : "enough for figures";
    const text = audited < aim ? `${number(audited)} of ${number(aim)} audited` : `${number(audited)} audited, ${done}`;
    if (this.mode.kind !== "audit" || this.progress.textContent === text) return;
    put(this.progress, h("progress", { max: aim, value: audited, "aria-label": "The audit" }), text);
  }

  /** One action at a time: a key that is pressed meanwhile must not answer an item that nobody has seen. */
  async work(action) {
    if (this.isBusy) return this.sayWhyNot();
    this.isBusy = true;
    this.showBusy();
    try {
      await action();
    } catch (error) {
      if (this.card) toast(error.message);
      else put(this.stage, h(".empty", failure(error), h("a.button", { href: "#browse" }, "Browse the items")));
    }
    this.isBusy = false;
    this.showBusy();
  }

  /** A short wait needs no word. */
  sayWhyNot() {
    if (state.isGone) toast("That did nothing, as the server cannot be reached. Try again once it is back.");
  }

  /** The ticks of an item that is being saved, or has been left, can no longer be changed. */
  guardTicks(click) {
    if (this.isBusy && click.target.closest(".choices, .others")) click.stopPropagation();
  }

  showBusy() {
    this.stage.ariaBusy = this.isBusy || this.glance.isRunning;
  }

  async resume() {
    if (this.chosenItem !== null) {
      put(this.stage, busy("Opening the item"));
      return this.show(await post("open", { item: this.chosenItem }));
    }
    const { open } = this.trail;
    const held = open && JSON.stringify(open.mode) === JSON.stringify(this.mode) && (await this.asItStands(open));
    if (held && !held.is_gone) return this.show(held);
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
        const last = this.trail.steps.at(-1);
        if (last?.postponed && last.card.position === reply.card.position) toast("No other item is left, so the postponed one is back.");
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
    put(this.stage, empty("Nothing is left here", MODES[this.mode.kind][1], actions));
  }

  /** With no server, the card as it was. The server then refuses an answer that would overwrite a newer one. */
  async asItStands({ card, answer }) {
    const known = { seen: [], ...(answer && { given: answer }) };
    const now = await post("look", { position: card.position, settles: card.settles }).catch(() => known);
    if (now.is_gone) return { ...card, ...known, ...now };
    return { ...card, ...now, doubt: String(now.seen) === String(card.seen) ? card.doubt : "" };
  }

  /** `step` is there for an item that has been gone back to. */
  async show(card, step = null) {
    if (card.tags_version !== state.project.tags_version) await refresh().catch(() => {});
    Object.assign(this, { card, step, version: state.project.tags_version });
    const draft = this.trail.draftOf(card);
    const isOvertaken = Boolean(draft) && card.seen.some((number) => !draft.seen.includes(number));
    const take = (answer) => (this.picker.show(card, answer), this.keepTicks(), this.picker.focus());
    this.view = itemView(card, 1600);
    this.passages = Passages.of(card, this.view, () => this.showPassages());
    this.picker.passages = this.passages;
    this.stage.classList.toggle("quoting", Boolean(this.passages));
    this.stage.classList.remove("reading");
    this.quoted = h(".quote");
    this.reasons = h(".reasons");
    const about = h(".row.muted.small", h("bdi.grow", card.id), step && h("strong", history(card, step)));
    const context = [isOvertaken && overtakenView(draft, take), othersView(card, take), this.reasons];
    const content = this.passages ? [context, this.view] : [this.view, context]; // nobody would look under ten pages
    const item = h("section.panel.shown", { "aria-label": "Item", tabindex: 0, "data-item": card.id }, about, content);
    const answer = card.question === null ? this.choices(card, isOvertaken ? null : draft) : this.question(card);
    put(this.stage, item, h("section.panel.answer", { "aria-label": "Answer" }, answer), this.toolbar(card));
    if (this.passages && card.question === null) this.picker.outlineTag(card.doubted ?? this.mode.tag ?? card.suggested?.[0]);
    this.glance.start(this.view);
    this.showUnsaved();
    put(this.spoken, card.fields.map(({ value }) => value.slice(0, 300)).join(". ") || `Item ${card.id}`);
  }

  /** With the passages that are there by now. */
  showPassages() {
    if (!this.card || !this.passages) return;
    const { question } = this.card;
    if (question === null) this.picker.draw(this.picker.current);
    else put(this.quoted, quoteView(this.passages, question, { onclick: () => this.jump(question) }, true));
  }

  /** On a small screen the text gets more room, until the same tag's passage is chosen again. */
  jump(tag) {
    if (tag === undefined) return;
    const isAgain = this.passages.marked === tag && this.stage.classList.contains("reading");
    this.stage.classList.toggle("reading", !isAgain);
    this.passages.jump(tag);
    this.picker.reveal();
  }

  /** The tag that is asked about, or else outlined. */
  get tagInHand() {
    return this.card.question ?? this.picker.rows[this.picker.current]?.id;
  }

  keepTicks() {
    this.trail.keep(this.card, { ...this.picker.answer(), seen: this.card.seen });
    this.glance.end(); // whoever changes a tick has seen the item
    this.showUnsaved();
  }

  /** Whether the person has gone back to an answer, and changed its ticks. */
  get isAmended() {
    const { card, step } = this;
    if (!step || !card?.given || card.question !== null || !this.trail.draftOf(card)) return false;
    return !this.picker.marks.equals(new Marks({ ...card.given, disputed: card.disputed }));
  }

  showUnsaved() {
    const hasOwnTicks = !this.card.given && Boolean(this.trail.draftOf(this.card));
    if (this.isAmended || (this.step && hasOwnTicks)) put(this.saved, UNSAVED);
    else if (this.saved.textContent === UNSAVED) put(this.saved);
    if (this.step) this.onward.firstChild.textContent = this.isAmended ? "Save, forward" : "Forward";
  }

  choices(card, answer) {
    this.picker.show(card, answer);
    const taught = state.project.has_teacher ? " and a teacher's guesses" : "";
    const source = card.learned_from || taught ? `Suggested by a model of ${count(card.learned_from, "answer")}${taught}` : "Guessed from the tags' names";
    const unsuggested = card.kind === "informative" && state.project.labelled ? "A second opinion, with no suggestions" : "No suggestions";
    const hint = card.disputed?.length ? "Choose for each tag in dispute" : card.given ? "Change the answer, or save it as it is" : card.suggested ? source : unsuggested;
    return [
      this.picker.input,
      h("p.hint.small", h("span.muted", { title: hint }, hint), this.picker.below),
      this.picker.list,
      h(".row.saving", this.picker.summary, this.button("Save", "↵", () => this.save(), ".primary")),
    ];
  }

  question(card) {
    const tag = tags().find(({ id }) => id === card.question);
    const [yes, no] = [true, false].map((isGiven) => () => this.answerQuestion(isGiven));
    const isOpen = !card.given || card.given.unsure.includes(card.question);
    const said = !isOpen && h("p", "The answer so far: ", h("strong", card.given.present.includes(card.question) ? "Yes" : "No"));
    const text = said || h("p.muted", "The item has an answer that leaves this tag open.");
    this.showPassages();
    return h(".empty", h("h2", "Does it have ", h("bdi", tag?.name), "?"), h("p", tag?.description), this.passages && this.quoted, text, h(".row", this.button("No", "N", no), this.button("Yes", "Y", yes, ".primary")));
  }

  toolbar(card) {
    const hasPast = this.trail.steps.length > 0 && !this.chosenItem;
    this.onward = this.button(this.step ? "Forward" : "Postpone", "→", () => this.forward());
    return h(
      ".row.toolbar",
      this.button("Back", "←", () => this.move(-1), "", !hasPast),
      this.button("Undo", "Ctrl Z", () => this.undo(), "", !hasPast),
      this.onward,
      card.question === null && !groups().size && this.button("No tag applies", "0", () => this.save({ present: [], unsure: [] })),
      this.button("Why?", ".", async () => this.explain(), "", !card.probabilities),
      card.question === null && h("span.muted.small.grow.keys", key("1"), "–", key("9"), " toggle · ", key("↑"), key("↓"), key("Space"), " choose · ", key("?"), " unsure", this.passages && [" · ", key(JUMP_KEY), " passage"]),
    );
  }

  button(text, shortcut, action, kind = "", disabled = false) {
    return h(`button${kind}`, { disabled, onclick: () => this.work(action) }, text, shortcut && key(shortcut));
  }

  /** `fixed` is an answer in place of the ticks. `goOn` shows what comes after it. */
  save(fixed, goOn) {
    if (!fixed && this.picker.marks.lack) return toast(this.picker.marks.lack);
    const { id: item, position, settles, seen } = this.card;
    const answer = { ...this.picker.answer(), disputed: [], ...fixed };
    return this.record("answer", { item, position, settles, seen, ...answer }, { answer }, goOn);
  }

  answerQuestion(isGiven) {
    const { id, position, question: tag, seen } = this.card;
    const inView = { seen: { [id]: seen }, positions: { [id]: position }, ...tagsInView() };
    return this.record("answer-tag", { items: [id], tag, is_given: isGiven, ...inView }, { isGiven });
  }

  async record(path, body, done, goOn = () => this.resume()) {
    if (this.glance.isTooSoon) return;
    const [request, { open }, { card, step }] = [newRequest(), this.trail, this];
    const draft = done.answer ? { ...done.answer, seen: card.seen } : this.trail.draftOf(card);
    if (done.answer) this.trail.keep(card, null);
    if (!this.chosenItem) this.trail.add({ card, request, isRevisit: Boolean(step), ...done }); // first, so that a reload goes on from here
    put(this.saved, "Saving…");
    try {
      await send(path, { request, ...body });
    } catch (error) {
      if (!this.chosenItem) this.trail.drop();
      this.trail.hold(open?.card, open?.mode);
      this.trail.keep(card, draft);
      put(this.saved, "Not saved");
      const now = await this.asItStands({ card });
      if (now.is_gone) return this.leaveGone(card);
      if (error.isStale) await this.show(now, step);
      throw error;
    }
    put(this.saved, done.postponed ? "Postponed" : "✓ Saved");
    if (this.chosenItem) this.goBack();
    else await goOn();
    refresh().catch(() => {});
  }

  async leaveGone(card) {
    toast(h("span", "Nothing was saved, as the item ", h("bdi", card.id), " has been taken out of the project."));
    if (this.chosenItem) this.goBack();
    else await this.resume();
  }

  /** Unless the person has gone elsewhere while the answer waited. */
  goBack() {
    if (!this.signal.aborted) go(this.origin);
  }

  forward() {
    if (this.step) return this.move(1);
    if (this.card.kind === "audit") return toast("Skipping hard items would flatter the model. Mark a tag as unsure with ?.");
    if (this.chosenItem && this.card.given) return toast("This item has an answer, so there is nothing to postpone.");
    return this.record("postpone", { item: this.card.id, position: this.card.position }, { postponed: true });
  }

  /** An answer that was changed is saved on the way. */
  async move(direction) {
    const { recent } = this.trail;
    const place = (this.step && this.card ? recent.findIndex(({ card }) => card.position === this.card.position) : recent.length) + direction;
    if (place < 0 || this.chosenItem) return;
    const step = recent[place];
    const goOn = async () => (step ? this.show(await this.asItStands(step), step) : this.resume());
    return this.isAmended ? this.save(null, goOn) : goOn();
  }

  async undo() {
    const last = this.trail.steps.at(-1);
    if (!last || this.chosenItem) return;
    const undoing = send("undo", { request: last.request });
    const reply = await undoing.finally(() => this.trail.drop()); // one that is refused must not bar the way to those before it
    put(this.saved, "Undone");
    toast(h("bdi", outcomeOf(reply, "undo")));
    refresh().catch(() => {});
    const [card, earlier] = [await this.asItStands({ card: last.card }), this.trail.recent.find(({ card }) => card.position === last.card.position)];
    if (earlier && last.isRevisit) return this.show(card, earlier);
    await this.giveBack();
    this.trail.hold(card, this.mode);
    if (last.answer && !card.disputed?.length) this.trail.keep(card, { ...last.answer, seen: last.card.seen });
    await this.show(card);
  }

  explain() {
    const { card, view, passages } = this;
    if (!card.probabilities) return;
    const wanted = [...new Set([this.tagInHand, ...card.suggested])].filter(tagName).slice(0, 4);
    const mark = (words) => {
      markWords(view, words, passages && wanted.flatMap((tag) => passages.piecesOf(tag)));
      passages?.markAgain();
    };
    mark([]);
    if (this.reasons.firstChild) return put(this.reasons);
    put(this.reasons, reasonsView(card, wanted, mark));
    if (!passages) return;
    this.stage.classList.add("reading");
    view.closest(".shown").scrollTop = 0;
  }

  followTags() {
    if (this.card?.question !== null || this.version === state.project.tags_version) return;
    this.version = state.project.tags_version;
    const before = String(this.picker.marks.having("present"));
    this.picker.followTags();
    if (before !== String(this.picker.marks.having("present"))) this.glance.start(this.view);
  }

  /** The name may be a slip of the fingers, so Enter alone does not add it. */
  offerNewTag(name) {
    askForTag({ name }, (id) => this.giveNewTag(id));
    focusCancel();
  }

  giveNewTag(id) {
    this.picker.marks.give(id);
    this.keepTicks();
    this.picker.clear();
  }

  press(event) {
    const [{ target }, pressed] = [event, keyOf(event)];
    const isTheControls = target.closest("a, select, button:not(.tag, .add)") && ["Enter", " "].includes(pressed);
    const isScrolling = target.matches(".shown") && ["ArrowUp", "ArrowDown"].includes(pressed);
    if (document.querySelector("dialog[open]") || target.matches("select") || isTheControls || isScrolling || isComposing(event)) return;
    const hasModifier = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    if (hasModifier ? !isUndo(event) : event.altKey && pressed.length > 1) return;
    if (hasModifier && target === this.picker.input && this.picker.hasTyped) return; // the filter's own undo
    const pages = { PageDown: 1, PageUp: -1 }[pressed];
    if (pages) return event.preventDefault(), this.stage.querySelector(".shown")?.scrollBy(0, (pages * innerHeight) / 3);
    if (pressed === "Tab" || /^F\d/.test(pressed)) return;
    if (this.isBusy) {
      event.preventDefault();
      return this.sayWhyNot();
    }
    if (pressed === JUMP_KEY && this.card && this.passages) {
      event.preventDefault();
      return this.jump(this.tagInHand);
    }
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
