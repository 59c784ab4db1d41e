// An action names what its person was shown. The server does that or refuses, and the screen then shows what stands.

import { call } from "./api.js";
import { toast } from "./dom.js";

/**
 * Gives a `call` for actions on one thing as it is drawn now, which the server has named `seen`.
 * Make it while drawing, so that a button or a message that stays on the screen keeps its meaning.
 */
export function asSeen(seen, redraw) {
  return async (method, path, body) => {
    try {
      return await call(method, path, { ...body, seen });
    } catch (error) {
      if (error.isStale) {
        const dialog = document.querySelector("dialog");
        dialog?.close();
        dialog?.remove(); // at once, or it would have the message too
        toast(error.message);
        redraw();
      }
      throw error;
    }
  };
}
