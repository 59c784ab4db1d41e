// The cards that this tab has held, and its unsaved ticks, so that a reload or a look back loses nothing.
// An item is known by its position, as its id can pass to another.

import { KEY } from "./address.js";
import { state } from "./api.js";

const MOST_STEPS = 30;

/** A step is a card, with what was `done` to it: an answer and its request, or that it was postponed. */
export class Trail {
  constructor() {
    this.name = `b2m-trail ${KEY.slice(0, 6)} ${state.project.name}`;
    Object.assign(this, { steps: [], open: null, drafts: [] }, JSON.parse(sessionStorage.getItem(this.name)));
    if (this.open && Date.now() - this.open.since > 1000 * state.project.lease_seconds) this.open = null;
  }

  hold(card, mode) {
    this.open = card && { card, mode, since: Date.now() };
    this.save();
  }

  /** A changed answer is a step of its own, so that undo takes back only the change. */
  add(step) {
    this.steps = [...this.steps, step].slice(-MOST_STEPS);
    if (this.open?.card.position === step.card.position) this.open = null;
    this.save();
  }

  draftOf(card) {
    return this.drafts.find((draft) => draft.item === card.position);
  }

  /** With no draft, the item's is forgotten. */
  keep({ position: item }, draft) {
    this.drafts = [...this.drafts.filter((own) => own.item !== item), ...(draft ? [{ item, ...draft }] : [])].slice(-MOST_STEPS);
    this.save();
  }

  drop() {
    const step = this.steps.pop();
    this.save();
    return step;
  }

  /** The latest step of each item, in the order in which the items came. One that was only gone back to keeps its place. */
  get recent() {
    const latest = new Map();
    for (const step of this.steps) {
      if (!step.isRevisit) latest.delete(step.card.position);
      latest.set(step.card.position, step);
    }
    return [...latest.values()];
  }

  save() {
    try {
      sessionStorage.setItem(this.name, JSON.stringify({ steps: this.steps, open: this.open, drafts: this.drafts }));
    } catch {
      sessionStorage.removeItem(this.name); // very long texts: a reload then starts afresh
    }
  }
}
