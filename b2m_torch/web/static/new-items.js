// The owner's panel that checks a file of new items, and adds it.

import { post, refresh } from "./api.js";
import { count, field, h, loading, number, panel, put, select, table } from "./dom.js";
import { ENCODINGS, fileButton, upload } from "./files.js";
import { asSeen } from "./seen.js";
import { announce, onTurn } from "./undo.js";

/** `changed` is called once items were added, or that was undone. */
export function newItems(signal, changed) {
  const outcome = h("div", { role: "status" });
  const encoding = select(ENCODINGS, "", { onchange: () => uploaded && check() });
  let uploaded; // a promise of the path of the file that was chosen last

  function take(file) {
    uploaded = upload(file);
    check();
  }

  function check() {
    const checked = uploaded.then(async (path) => {
      const source = { path, encoding: encoding.value || null };
      return { source, ...(await post("drift", source)) };
    });
    put(outcome, loading("Comparing", checked, view));
  }

  function added(entry) {
    refresh();
    changed();
    announce(entry);
    return h("p", h("bdi", entry.words), ". ", entry.new > 0 && h("a", { href: "#quality" }, "See what to do next"));
  }

  function view(found) {
    const button = (text, withClashing) => {
      const add = () => asSeen(found.seen, check)("POST", "items", { ...found.source, with_clashing: withClashing });
      return h("button", { onclick: () => put(outcome, loading("Adding them", add(), added)) }, text);
    };
    const unlike = (own) => [h("bdi", own.item_id), h("span.clipped", { dir: "auto" }, own.text)];
    return h(
      ".stack",
      h(found.differs ? "p.warning" : "p", found.in_words),
      found.differs && table(["Item", "The most unlike ones"], found.most_unlike.map(unlike)),
      found.known > 0 &&
        h(
          "p",
          `In the project already: ${count(found.known, "row")}. Their answers are taken, and so are cells that were blank.`,
        ),
      found.differing > 0 && differenceWarning(found),
      found.clashing > 0 && clashWarning(found),
      h(".row", buttons(found, button)),
    );
  }

  onTurn(signal, () => {
    put(outcome);
    changed();
  });
  return panel(
    "New items",
    h("p.muted", "Check whether a later batch is like the items here, before you trust the model on it."),
    h(".row.bottom", fileButton("Choose a file of new items", take), field("Encoding", encoding)),
    outcome,
  );
}

function differenceWarning({ differing }) {
  const about = `For ${count(differing, "item")}, the file's answer differs from the one that stands, and may replace it.`;
  return h("p.warning", about);
}

function clashWarning({ clashing, free_ids: ids }) {
  const examples = ids.map(([own, free]) => `“${free}” for “${own}”`).join(", ");
  const about = `Other items have the ids of ${count(clashing, "row")}. Those can get new ids, such as ${examples}.`;
  return h("p.warning", about);
}

function buttons({ new: fresh, known, clashing }, button) {
  if (clashing) {
    const all = button(`Add ${number(fresh + clashing)}, with ${count(clashing, "new id")}`, true);
    return [all, fresh > 0 && button(`Add only the other ${number(fresh)}`, false)];
  }
  if (!fresh) return known > 0 && button("Take what is new in them", false);
  return button(`Add ${fresh === 1 ? "this one" : `these ${number(fresh)}`} to the project`, false);
}
