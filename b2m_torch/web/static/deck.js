// The questions that the Check mode has in hand, and the verdicts that it can take back.

import { KEY } from "./address.js";
import { pause, post, refresh, state } from "./api.js";
import { newRequest, outbox, send } from "./outbox.js";

const MOST_STEPS = 30;

const nameOf = ({ question }) => `${question.key} ${question.tag}`;

export const isCurrent = (card) => card.version === state.project.tags_version;

export class Deck {
  constructor(aim, signal) {
    this.aim = aim;
    this.signal = signal;
    this.cards = []; // the first is on the screen
    this.standing = null; // of the promise
    this.judged = new Set(); // since the server was last asked, so its reply may not know of them
    this.storageName = `b2m-checks ${KEY.slice(0, 6)} ${state.project.name}`;
    this.steps = JSON.parse(sessionStorage.getItem(this.storageName)) ?? [];
  }

  /** Asks for more cards, and for where the promise stands. The card on the screen stays. */
  async fill() {
    while (outbox.waiting > 0 && !this.signal.aborted) {
      await pause(0.05);
    }
    if (this.signal.aborted) return;
    this.judged.clear();
    const reply = await post("checks", this.aim);
    if (reply.tags_version !== state.project.tags_version) await refresh();
    if (reply.tags_version !== state.project.tags_version) return this.fill();
    this.standing = reply;
    this.merge(reply.cards.map((card) => ({ ...card, version: reply.tags_version })));
  }

  /** Cards in hand keep their turn, so that none is put off for good. Those judged elsewhere are dropped. */
  merge(offered) {
    const offeredNames = new Set(offered.map(nameOf));
    const kept = this.cards.filter((card, place) => place === 0 || offeredNames.has(nameOf(card)));
    const known = new Set([...kept.map(nameOf), ...this.judged]);
    this.cards = [...kept, ...offered.filter((card) => !known.has(nameOf(card)))];
  }

  /** Takes the first card off at once. The promise is kept when its verdict is on disk. */
  async judge(verdict) {
    const card = this.cards[0];
    const request = newRequest();
    const { id: item, position, question, version } = card;
    const body = { request, item, position, ...question, verdict, tags_version: version };
    const sent = send("answer-check", body);
    this.cards.shift();
    this.judged.add(nameOf(card));
    this.keepSteps([...this.steps, { card, request }]);
    try {
      await sent;
    } catch (error) {
      this.keepSteps(this.steps.filter((step) => step.request !== request));
      throw error;
    }
  }

  /** Puts the last card back at once, unless the tags have changed since. Gives the server's reply. */
  undo() {
    const { card, request } = this.steps.at(-1);
    const sent = send("undo", { request });
    this.keepSteps(this.steps.slice(0, -1));
    this.judged.delete(nameOf(card));
    if (isCurrent(card)) this.cards = [card, ...this.cards.filter((own) => nameOf(own) !== nameOf(card))];
    return sent;
  }

  keepSteps(steps) {
    this.steps = steps.slice(-MOST_STEPS);
    try {
      sessionStorage.setItem(this.storageName, JSON.stringify(this.steps));
    } catch {
      sessionStorage.removeItem(this.storageName); // very long texts: a reload then has nothing to undo
    }
  }
}
