// A key or tap acts only on what the person has had time to see.
// Held keys and the second half of a double are stopped here, before any screen, dialog or toast hears of them.

import { isComposing, isUndo, keyOf } from "./keys.js";

const GLANCE_MS = 350; // nobody has read anything new by then
const DOUBLE_CLICK_MS = 500;
const FINGER_PX = 20; // how far apart the taps of a double tap may land
const MODIFIERS = ["Control", "Meta", "Shift", "Alt"];

let lastKey = null;
let lastClick = null;
let isTouch = false;
let pressedAt = 0; // by the event's own clock, as a busy page hears of it later

/** The first moments of a card, in which nothing may answer it. `onChange` is called as they start and end. */
export class Glance {
  constructor(onChange) {
    this.onChange = onChange;
    this.endedAt = 0;
  }

  get isRunning() {
    return this.endedAt === Infinity;
  }

  /** Whether the key or tap in hand came before the card could be read. */
  get isTooSoon() {
    return pressedAt < this.endedAt;
  }

  /** The time counts from when the view's picture, if it has one, is there. */
  start(view) {
    clearTimeout(this.timer);
    this.endedAt = Infinity;
    const picture = view.querySelector("img");
    const isLoading = picture?.isConnected && !(picture.src && picture.complete);
    if (isLoading) this.timer = setTimeout(() => this.start(view), 50);
    else this.timer = setTimeout(() => this.end(performance.now()), GLANCE_MS);
    this.onChange();
  }

  /** With no time, keys that are already on their way count too. */
  end(time = 0) {
    clearTimeout(this.timer);
    this.endedAt = time;
    this.onChange();
  }
}

/** Lets the key in hand be pressed again at once, as Enter is when it ticks a tag and then saves. */
export function allowAgain() {
  lastKey = null;
}

/** The key's name if it can make the page do something, and null if it only types, moves or is the browser's. */
function commandOf(event) {
  const { target } = event;
  const pressed = keyOf(event);
  if (isComposing(event)) return null;
  if (pressed === "Enter") return target.matches("textarea") ? null : pressed;
  if (target.matches("select, textarea, input:not([type=checkbox], [type=radio])") && target.value) return null;
  if (event.ctrlKey || event.metaKey) return isUndo(event) ? "Undo" : null;
  if (pressed === " ") return target.matches("button") ? "Space" : null;
  return pressed.length === 1 || ["ArrowLeft", "ArrowRight"].includes(pressed) ? pressed : null;
}

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function judgeKey(event) {
  if (!event.key || MODIFIERS.includes(event.key)) return; // autofill sends events with no key
  const command = commandOf(event);
  const isAgain = command === lastKey?.command && event.timeStamp - lastKey.time < GLANCE_MS;
  const isDouble = isAgain && ["Enter", "Space", "Undo"].includes(command);
  pressedAt = event.timeStamp;
  lastKey = { command, time: event.timeStamp };
  lastClick = null;
  if (isDouble || (command && event.repeat)) stop(event);
}

/** A mouse counts its own clicks. Not every phone counts taps. */
function isSecondClick(event) {
  if (!lastClick) return false;
  if (!isTouch && event.detail === 2) return true; // however slow the system lets a double click be
  if (event.timeStamp >= lastClick.until) return false;
  if (!isTouch) return event.detail > 1;
  return Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) < FINGER_PX;
}

/** A label passes its click on to its field, and a second click on a checkbox is meant to untick it. */
function isOnSameField(event) {
  const fieldOf = ({ target }) => target.closest("input") ?? target.closest("label")?.control;
  return Boolean(fieldOf(event)) && fieldOf(event) === fieldOf(lastClick);
}

function judgeClick(event) {
  pressedAt = event.timeStamp;
  if (event.detail === 0) return; // from a key, which has been judged
  const isDouble = isSecondClick(event) && !isOnSameField(event);
  const { timeStamp, clientX, clientY, target } = event;
  lastKey = null;
  if (isDouble) {
    stop(event);
    lastClick.until = Math.max(lastClick.until, timeStamp + GLANCE_MS); // it may be the first half of another double
  } else {
    lastClick = { until: timeStamp + DOUBLE_CLICK_MS, clientX, clientY, target };
  }
}

addEventListener("keydown", judgeKey, { capture: true });
addEventListener("click", judgeClick, { capture: true });
addEventListener(
  "pointerdown",
  (event) => {
    isTouch = event.pointerType !== "mouse";
  },
  { capture: true },
);
