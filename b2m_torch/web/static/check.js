// The Check mode: yes or no on one tag of one item, which vouches for a promised precision.

import { go } from "./address.js";
import { events, pause, state, tags } from "./api.js";
import { Deck, isCurrent } from "./deck.js";
import { busy, count, empty, failure, field, h, key, number, percent, put, select, toast } from "./dom.js";
import { Glance } from "./haste.js";
import { itemView } from "./item.js";
import { isComposing, isUndo, keyOf } from "./keys.js";
import { checkAddress, modeLinks } from "./modes.js";
import { JUMP_KEY, Passages } from "./passages.js";
import { outcomeOf } from "./undo.js";

const PRECISIONS = [0.7, 0.8, 0.85, 0.9, 0.95, 0.98];
const USUAL_PRECISION = 0.9;
const VERDICTS_PER_FILL = 5; // the model's process has others to serve
const VERDICT_OF_KEY = { y: "1", n: "0", u: "?", "?": "?" };

export function checkScreen(parameters, signal) {
  return new CheckScreen(parameters, signal).elements();
}

function precisionOf(parameters) {
  const wanted = Number(parameters.get("precision"));
  if (wanted > 0 && wanted < 1) return wanted;
  return state.project.precision ?? USUAL_PRECISION;
}

class CheckScreen {
  constructor(parameters, signal) {
    this.signal = signal;
    this.precision = precisionOf(parameters);
    this.isWorkingOff = parameters.has("rest");
    this.deck = new Deck({ precision: this.precision, to_check: this.isWorkingOff }, signal);
    this.card = null;
    this.isFilling = false;
    this.needsFill = false;
    this.nSending = 0;

    this.place = h(".asked");
    this.glance = new Glance(() => {
      this.place.ariaBusy = this.glance.isRunning;
    });
    this.headline = h("p.headline", { role: "status" });
    this.saved = h("span.saved", { role: "status" });
    this.refusal = h("div", { hidden: true });
    this.standing = h(".stack");
    this.spoken = h(".unseen", { "aria-live": "polite" });
    this.verdictButtons = [
      this.button("Yes", "Y", () => this.judge("1")),
      this.button("No", "N", () => this.judge("0")),
      this.button("Unsure", "U", () => this.judge("?")),
    ];
    this.undoButton = this.button("Undo", "Ctrl Z", () => this.undo());

    document.addEventListener("keydown", (event) => this.press(event), { signal });
    events.addEventListener("state", () => this.followTags(), { signal });
    this.fill();
  }

  elements() {
    const buttons = h(".verdicts", this.verdictButtons, this.undoButton);
    const asking = h("section.panel.asking", { "aria-label": "Question" }, this.place, buttons);
    const promise = h("section.panel", h("h2", "Where the promise stands"), this.controls(), this.standing);
    return [
      h("h1.unseen", "Check"),
      h(".row.modes", modeLinks("check"), this.headline, this.saved, this.spoken),
      this.refusal,
      h(".checking", asking, promise),
    ];
  }

  button(text, shortcut, action) {
    return h("button", { onclick: action }, text, key(shortcut));
  }

  controls() {
    const precisions = [...new Set([...PRECISIONS, this.precision])].sort();
    const options = precisions.map((own) => [own, percent(own)]);
    const onchange = () => go(checkAddress(chooser.value, toggle.checked));
    const chooser = select(options, this.precision, { onchange });
    const toggle = h("input", { type: "checkbox", checked: this.isWorkingOff, onchange });
    return [field("Precision", chooser), h("label.switch", toggle, "Work off what is left, the likeliest first")];
  }

  /** One request at a time. If it is called meanwhile, another follows. */
  async fill() {
    this.needsFill = true;
    if (this.isFilling) return;
    this.isFilling = true;
    this.error = null;
    this.show();
    while (this.needsFill && !this.signal.aborted) {
      this.needsFill = false;
      await this.deck.fill().catch((error) => this.fillFailed(error));
      this.show();
    }
    this.isFilling = false;
    this.show();
  }

  async fillFailed(error) {
    if (error.status) {
      this.error = error;
      return;
    }
    this.needsFill = true; // the server is gone, which the frame says
    await pause(1);
  }

  followTags() {
    if (this.deck.cards.every(isCurrent)) return;
    this.deck.cards = [];
    toast("The tags were changed, so the questions are drawn anew.");
    this.show();
    this.fill();
  }

  show() {
    const card = this.deck.cards[0] ?? null;
    this.undoButton.disabled = this.deck.steps.length === 0;
    for (const button of this.verdictButtons) {
      button.disabled = !card;
    }
    this.showStanding();
    if (card && card === this.card) return;
    this.card = card;
    if (card) this.showCard(card);
    else put(this.place, this.withoutCard());
    if (card) this.glance.start(this.place);
    else this.glance.end();
  }

  showCard(card) {
    const tag = tags().find(({ id }) => id === card.question.tag);
    const about = h("bdi.muted.small", card.id);
    const attributes = { "aria-label": "Item", tabindex: 0, "data-item": card.id };
    const view = itemView(card, 1600);
    const item = h("section.shown", attributes, about, view);
    this.passages = Passages.of(card, view, () => {});
    const title = h("h2", "Does ", h("bdi.name", tag.name), " apply?");
    const description = tag.description ? h("p.muted", { dir: "auto" }, tag.description) : null;
    put(this.place, h(".question", { tabindex: 0 }, title, description), this.passages && this.passageNote(), item);
    this.jump();
    const passage = this.passages?.textOf(tag.id);
    const texts = passage ? [passage] : card.fields.map(({ value }) => value.slice(0, 300));
    put(this.spoken, [title.textContent, ...texts].join(" "));
  }

  passageNote() {
    const back = h("button.link", { onclick: () => this.jump() }, "Go to it", key(JUMP_KEY));
    return h("p.muted.small.noted", "The marked passage is the model's choice. Judge the whole text. ", back);
  }

  jump() {
    if (this.card) this.passages?.jump(this.card.question.tag);
  }

  withoutCard() {
    if (this.isFilling) return busy("Drawing the questions");
    const again = h("button", { onclick: () => this.fill() }, "Look again");
    if (this.error) return h(".empty", failure(this.error), again);
    const quality = h("a.button.primary", { href: "#quality" }, "See the quality");
    const why = this.isWorkingOff
      ? "The promise holds back no tag that can be checked here."
      : "The model gives no tag that is still to be judged.";
    return empty("Nothing is left here", why, h(".row", again, quality));
  }

  showStanding() {
    const { standing } = this.deck;
    if (!standing || standing === this.shownStanding) return;
    this.shownStanding = standing;
    const { accepted, to_check: left, reachable } = standing;
    const isEnough = !this.isWorkingOff && standing.more_checks === 0 && !standing.n_out;
    this.headline.classList.toggle("enough", isEnough && standing.is_vouched);
    put(this.headline, this.advice(standing));
    const share = accepted / Math.max(accepted + left, 1);
    const onBelief = accepted > 0 && !standing.is_vouched ? " on the model's belief" : "";
    const lower = reachable && h("a.button", { href: `#${checkAddress(reachable)}` }, `Aim at ${percent(reachable)}`);
    put(
      this.standing,
      h("p", h("strong", `${count(accepted, "tag")} accepted${onBelief}`), `, and ${number(left)} left to check.`),
      h(".row", h(".track", h(".fill", { style: { width: percent(share) } }))),
      h("p", standing.in_words),
      h("p.muted.small", `${count(standing.n_checked, "check")} so far. Checks correct the tagged file.`),
      h(".row", lower, h(isEnough ? "a.button.primary" : "a.button", { href: "#quality" }, "Go to Quality")),
    );
  }

  advice({ more_checks: more, is_vouched: isVouched, to_check: left, n_out: out }) {
    if (this.isWorkingOff) return `${count(left, "tag")} left. Stop when you like.`;
    if (more > 0) return `About ${count(more, "more check")} to go.`;
    if (out > 0) return `${count(out, "check")} on a sheet must come back first.`;
    if (isVouched) return `You can stop: ${percent(this.precision)} is vouched for.`;
    return `Random checks are unlikely to vouch for ${percent(this.precision)}.`;
  }

  judge(verdict) {
    if (!this.card || this.glance.isTooSoon) return;
    this.store(this.deck.judge(verdict), "✓ Saved", `Your verdict on ${this.card.id} was not saved.`);
    const isDue = this.deck.judged.size >= VERDICTS_PER_FILL;
    if (isDue || this.deck.cards.length < VERDICTS_PER_FILL) this.fill();
    this.show();
  }

  undo() {
    if (this.deck.steps.length === 0) return;
    const tell = (reply) => toast(h("bdi", outcomeOf(reply, "undo")));
    this.store(this.deck.undo().then(tell), "Undone", "Your verdict was not taken back.");
    this.fill();
    this.show();
  }

  /** Says how the sending ends. A refusal stays in sight until it is dismissed. */
  async store(sending, done, failed) {
    this.nSending += 1;
    put(this.saved, "Saving…");
    let outcome = done;
    try {
      await sending;
    } catch (error) {
      outcome = "Not saved";
      this.showRefusal(`${failed} ${error.message}`);
      this.fill();
    }
    this.nSending -= 1;
    if (this.nSending === 0) put(this.saved, outcome);
  }

  showRefusal(message) {
    if (this.signal.aborted) return toast(message);
    const dismiss = () => {
      this.refusal.hidden = true;
      put(this.refusal);
    };
    this.refusal.append(
      h("p.error", { role: "alert" }, message, " ", h("button.link", { onclick: dismiss }, "Got it")),
    );
    this.refusal.hidden = false;
  }

  press(event) {
    if (event.target.matches("select") || isComposing(event) || document.querySelector("dialog[open]")) return;
    const pressed = keyOf(event).toLowerCase();
    const hasModifier = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    const isUndoing = hasModifier && isUndo(event);
    const verdict = !hasModifier && !event.altKey && VERDICT_OF_KEY[pressed];
    if (pressed === JUMP_KEY && !hasModifier) this.jump();
    if (!isUndoing && !verdict) return;
    event.preventDefault();
    if (isUndoing) this.undo();
    else this.judge(verdict);
  }
}
