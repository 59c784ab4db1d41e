// The frame: which screen is shown, the counts, and any trouble with the server.

import { KEY, place } from "./address.js";
import { events, leaveScreen, pause, refresh, state } from "./api.js";
import { browseScreen } from "./browse.js";
import { busy, count, empty, h, number, put, toast } from "./dom.js";
import { exampleBanner } from "./example.js";
import { historyScreen } from "./history.js";
import { labelScreen } from "./label.js";
import { outbox, sendLeftovers } from "./outbox.js";
import { qualityScreen } from "./quality.js";
import { reportScreen } from "./report.js";
import { startScreen } from "./start.js";
import { nextLine } from "./steps.js";
import { tagsScreen } from "./tags.js";
import { teacherScreen } from "./teacher.js";
import { teamScreen } from "./team.js";
import { themesScreen } from "./themes.js";

// A screen takes the address's parameters and a signal that fires when it is left, and gives its elements.
const SCREENS = { label: labelScreen, browse: browseScreen, tags: tagsScreen, themes: themesScreen, quality: qualityScreen, report: reportScreen, teacher: teacherScreen, team: teamScreen, history: historyScreen };
const [OWNERS, WITHOUT_TAGS] = [["themes", "teacher", "team"], ["tags", "themes", "team", "history"]];
const isOffered = (name) => (state.is_owner || !OWNERS.includes(name)) && (state.project.tags.length > 0 || WITHOUT_TAGS.includes(name)) && (name !== "teacher" || state.project.takes_teacher);
const $ = (selector) => document.querySelector(selector);
const titled = (name) => name[0].toUpperCase() + name.slice(1);
let shownProject;
let hadTags;
let refusal = "";

function route() {
  const [wanted, parameters] = place();
  const names = state.project ? Object.keys(SCREENS).filter(isOffered) : [];
  const name = [wanted, "label", "themes", "tags"].find((own) => names.includes(own));
  const signal = leaveScreen();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  put($("nav"), names.map((own) => h("a", { href: `#${own}`, "aria-current": own === name ? "page" : null }, titled(own))));
  document.title = state.project ? `${titled(name)} · ${state.project.name}` : "Start · b2m";
  put($("main"), (state.project ? SCREENS[name] : startScreen)(parameters, signal));
  if (["browse", "tags", "teacher", "team"].includes(name)) $("main > .heading").after(nextLine(signal));
  $("main").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showState() {
  const { project } = state;
  put($("#name"), project?.name ?? "b2m");
  const audited = project?.audited ? ` · ${number(project.audited)} audited` : "";
  put($("#counts"), project && `${number(project.labelled)} of ${number(project.items)} labelled${audited} · `, h("bdi", project && state.person));
  const hasChangedMenu = hadTags !== (hadTags = Boolean(project?.tags.length));
  if (shownProject === (project?.name ?? null)) return hasChangedMenu && route();
  shownProject = project?.name ?? null;
  showNotice();
  route();
}

/** The notes from the making of the project stay until they are dismissed, as the tab may be closed meanwhile. */
function showNotice() {
  const readName = `b2m-notes ${KEY.slice(0, 6)}`;
  const isRead = localStorage.getItem(readName) === String(state.notes);
  const notes = state.project && !isRead ? state.notes : [];
  const hide = () => {
    localStorage.setItem(readName, String(notes));
    $("#notice").hidden = true;
  };
  $("#notice").hidden = !state.is_example && !notes.length;
  if (!state.is_example) return put($("#notice"), h("span", notes.join(" ")), h("button", { onclick: hide }, "Got it"));
  put($("#notice"), exampleBanner());
}

function showTrouble() {
  const kept = outbox.waiting ? ` ${count(outbox.waiting, "answer")} ${outbox.waiting > 1 ? "are" : "is"} kept in this browser, to be sent` : " The page goes on";
  const learning = state.project?.error && `Answers are saved, but the model cannot learn: ${state.project.error}`;
  const message = state.isGone
    ? `The server cannot be reached.${kept} once it is back.`
    : refusal || (outbox.problem && `${outbox.problem}${kept} as soon as that works.`) || learning || "";
  $("#trouble").hidden = !message;
  if ($("#trouble").textContent !== message) put($("#trouble"), message);
}

function setTheme(theme) {
  if (theme) localStorage.setItem("b2m-theme", (document.documentElement.dataset.theme = theme));
}

async function poll() {
  for (;;) {
    try {
      await refresh();
      refusal = "";
    } catch (error) {
      refusal = error.status === 401 ? "This link no longer works. Ask the project's owner for a new one." : error.status && error.message;
      if (error.status === 401 && shownProject === undefined) put($("main"));
    }
    showTrouble();
    await pause(state.project && !state.isGone ? 3 : 0.7);
  }
}

setTheme(localStorage.getItem("b2m-theme"));
$("#theme").onclick = () => {
  const now = document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  setTheme(now === "dark" ? "light" : "dark");
};
events.addEventListener("state", showState);
events.addEventListener("connection", showTrouble);
addEventListener("hashchange", () => shownProject !== undefined && route());
put($("main"), KEY ? busy("Opening") : empty("This needs a key", "Open the whole link that you were given, with the part after #."));
if (KEY) {
  for (const message of await sendLeftovers()) toast(`An earlier answer was refused: ${message}`);
  poll();
}
