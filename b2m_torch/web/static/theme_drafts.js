// What is ticked and typed on the screen of themes. It outlasts a reload, and stays in its tab.

import { KEY } from "./address.js";
import { state } from "./api.js";

/** A number alone can come back for another theme, after a restore or in another project of the same name. */
const identity = (theme) => JSON.stringify([theme.number, theme.theme, theme.description]);

export class ThemeDrafts {
  constructor() {
    this.storageName = `b2m-themes ${KEY.slice(0, 6)} ${state.project.name}`;
    const stored = JSON.parse(sessionStorage.getItem(this.storageName));
    this.search = stored?.search ?? { n: state.is_example ? "6" : "40", stopWords: "" };
    this.themes = stored?.themes ?? {};
  }

  /** The theme's name as typed, and whether it is ticked. */
  of(theme) {
    return this.themes[identity(theme)] ?? { name: theme.theme, isTicked: false };
  }

  isChanged(theme) {
    const { name, isTicked } = this.of(theme);
    return isTicked || name !== theme.theme;
  }

  change(theme, changes) {
    this.themes[identity(theme)] = { ...this.of(theme), ...changes };
    this.save();
  }

  forget(themes) {
    for (const theme of themes) delete this.themes[identity(theme)];
    this.save();
  }

  changeSearch(changes) {
    Object.assign(this.search, changes);
    this.save();
  }

  save() {
    try {
      sessionStorage.setItem(this.storageName, JSON.stringify({ search: this.search, themes: this.themes }));
    } catch {
      sessionStorage.removeItem(this.storageName); // the storage is full: a reload then starts afresh
    }
  }
}
