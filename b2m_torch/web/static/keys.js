// Which key was pressed, on any keyboard.

const isLatin = (text) => /^[\p{ASCII}\p{Script=Latin}]$/u.test(text);

/** As `event.key`, but digits go by their place, and so do letters where the layout or an input method gives no Latin one. */
export function keyOf(event) {
  const typed = event.key.length === 1 ? event.key.normalize("NFKC") : event.key;
  const [, digit, letter] = /^(?:Digit(\d)|Key([A-Z]))$/.exec(event.code) ?? [];
  if (event.altKey || event.getModifierState("AltGraph")) return typed;
  if (digit && !event.shiftKey) return digit;
  return letter && !isLatin(typed) && (typed.length === 1 || typed === "Process") ? letter.toLowerCase() : typed;
}

/** Safari ends a composition before it sends the key that did so, and only marks that key with the code 229. */
export const isComposing = (event) => event.isComposing || (event.keyCode === 229 && ["Enter", "Escape"].includes(event.key));

/** Ctrl+Z. With Shift it means redo to most people, so it must not take another answer back. */
export const isUndo = (event) => (event.ctrlKey || event.metaKey) && !event.shiftKey && keyOf(event).toLowerCase() === "z";
