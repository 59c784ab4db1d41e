// What a person has chosen for one item. A tag is present, unsure, disputed until they choose, or else absent.

import { groups, state, tagName, tags } from "./api.js";

export const tagOf = (id) => tags().find((tag) => tag.id === id);
export const line = (id) => (tagOf(id) ? [id, ...line(tagOf(id).parent)] : []);
const fellows = (id) => groups().get(tagOf(id).group)?.map((tag) => tag.id) ?? [id];

/** The list of tags as it is shown now. An answer speaks of these alone. */
export function tagsInView() {
  const { n_tags, merged } = state.project;
  const known = new Set(tags().map((tag) => tag.id));
  return { n_tags, merged, unshown: [...Array(n_tags).keys()].filter((id) => !known.has(merged[id] ?? id)) };
}

export class Marks extends Map {
  /** An answer from another list of tags is brought up to date, and `news` says how. */
  constructor({ present, unsure, disputed = [], n_tags = Infinity, unshown = [], merged = {} }) {
    super();
    const today = (id) => state.project.merged[id] ?? id;
    const unjudged = tags().map((tag) => tag.id).filter((id) => id >= n_tags || unshown.includes(id) || id in merged);
    for (const id of [...unsure, ...unjudged].map(today).filter(tagOf)) this.set(id, "unsure");
    for (const id of disputed.map(today).filter(tagOf)) this.set(id, "disputed");
    for (const id of present.map(today).flatMap(line)) this.set(id, "present");
    const moved = present.filter((id) => today(id) !== id && tagOf(today(id)));
    this.news = moved.length ? `A ticked tag was merged into ${tagName(today(moved[0]))}, which is ticked in its place.` : "";
    if (!present.map(today).every(tagOf)) this.news = "A ticked tag has been removed from the project.";
  }

  having(mark) {
    return [...this].filter(([, own]) => own === mark).map(([id]) => id);
  }

  answer() {
    return { present: this.having("present"), unsure: this.having("unsure"), disputed: this.having("disputed") };
  }

  equals(other) {
    return this.size === other.size && [...this].every(([id, mark]) => other.get(id) === mark);
  }

  /** Gives the names of the ticked tags that went with their parent. */
  toggle(id, mark) {
    const wasSet = this.get(id) === mark;
    for (const own of fellows(id)) mark === "unsure" && !wasSet ? this.set(own, mark) : this.delete(own);
    if (mark === "present" && (!wasSet || tagOf(id).group)) this.give(id);
    const orphans = this.having("present").filter((own) => line(own).some((above) => this.get(above) !== "present"));
    for (const own of orphans) line(own).every((above) => this.has(above)) ? this.set(own, "unsure") : this.delete(own);
    return orphans.map(tagName);
  }

  give(id) {
    for (const above of line(id)) {
      for (const own of fellows(above)) this.delete(own);
      this.set(above, "present");
    }
  }

  /** Why this cannot be saved yet, if so. */
  get lack() {
    const disputed = this.having("disputed").map(tagName).join(", ");
    if (disputed) return `People disagree on ${disputed}. Use one of their answers, tick it or untick it, or press ? if you are unsure.`;
    const isOpen = (members) => {
      const n = members.filter(({ id }) => this.get(id) === "present").length;
      return n > 1 || (n === 0 && !members.some(({ id }) => this.has(id)));
    };
    const group = [...groups()].find(([, members]) => isOpen(members))?.[0];
    return group && `Choose one tag of ${group}, or press ? if you are unsure.`;
  }
}
