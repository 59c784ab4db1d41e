// The screen of tags, and the dialogs that change them.

import { get, groups, post, refresh, state, tagName, tagOptions, tags } from "./api.js";
import { ask, count, field, h, heading, loading, number, plain, put, select, table } from "./dom.js";
import { asSeen } from "./seen.js";
import { announce, onTurn } from "./undo.js";

/** Edits a tag or, if it has no id, adds it. `then` takes its id. `change` sends an edit. */
export function askForTag(tag, then, change) {
  const isNew = tag.id === undefined;
  const name = h("input", { value: tag.name ?? "", required: "", maxlength: 200 });
  const description = h("input", { value: tag.description ?? "", maxlength: 2000 });
  const parent = select([["", "None"], ...tagOptions().filter(([id]) => id !== tag.id)], tag.parent);
  const action = async () => {
    const body = { name: name.value, description: description.value, parent: parent.value === "" ? null : Number(parent.value) };
    const entry = await (isNew ? post("tags", body) : change("PUT", `tags/${tag.id}`, body));
    await refresh();
    announce(entry);
    then(entry.tag);
  };
  const content = [
    field("Name", name),
    field("Description, which the model learns from too", description),
    isNew ? h("p.muted", "It is unknown on the answers so far. A hunt for it brings the likely ones back.") : field("Parent, which every item with this tag then has too", parent),
  ];
  ask({ title: isNew ? "Add a tag" : "Edit the tag", content, confirm: isNew ? "Add" : "Save", action });
}

const ORDERS = {
  "As listed": () => 0,
  "By name": (a, b) => a.name.localeCompare(b.name),
  "Most given first": (a, b) => b.yes - a.yes,
  "Least given first": (a, b) => a.yes - b.yes,
  "Most unknown first": (a, b) => b.unknown - a.unknown,
};

export function tagsScreen(_, signal) {
  const search = h("input.grow", { type: "search", placeholder: "Search the tags", "aria-label": "Search the tags" });
  const order = select(Object.keys(ORDERS).map((name) => [name, name]), null, { "aria-label": "Order" });
  const [place, groupButtons] = [h(".panel.flush"), h(".row")];
  const load = () => put(place, loading("Counting", Promise.all([get("tally"), refresh()]), ([tally]) => list(tally)));
  onTurn(signal, load);

  function done(entry, ...more) {
    announce(entry, more);
    load();
  }

  function merge(tag, change) {
    const into = select([["", "Choose a tag"], ...tagOptions().filter(([id]) => id !== tag.id)], "", { required: "" });
    const warning = h("p.warning", `${count(tag.yes, "item")} with ${tag.name} will have the other tag in its place.`);
    const action = () => change("POST", `tags/${tag.id}/merge`, { into: Number(into.value) }).then(done);
    ask({ title: `Merge ${tag.name}`, content: [field("Into", into), warning], confirm: "Merge", isDanger: true, action });
  }

  function remove(tag, change) {
    const content = h("p.warning", `People have given it to ${count(tag.yes, "item")}, and refused it for ${number(tag.no)}. It will be gone from all answers and predictions, unless you undo this.`);
    ask({ title: `Remove ${tag.name}?`, content, confirm: "Remove", isDanger: true, action: () => change("DELETE", `tags/${tag.id}`).then(done) });
  }

  function group(name, change) {
    const title = h("input", { value: name, required: "", maxlength: 200, disabled: Boolean(name) });
    const boxes = tags().filter((tag) => !tag.group || tag.group === name).map((tag) => [tag, h("input", { type: "checkbox", checked: tag.group === name })]);
    const action = async () => {
      if (!name && groups().has(title.value.trim())) throw new Error("There is a group of that name already.");
      const entry = await change("PUT", "group", { name: title.value, tags: boxes.filter(([, box]) => box.checked).map(([tag]) => tag.id) });
      done(entry, entry.broken > 0 && [`${count(entry.broken, "answer")} with no tag of a group, or several: `, h("a", { href: "#label?mode=review" }, "review them")]);
    };
    const members = h(".members", { role: "group", "aria-label": "Its tags" }, boxes.map(([tag, box]) => h("label.row", box, h("bdi", tag.name))));
    const about = h("p.muted", `Every item has exactly one tag of a group. Answers that break this are kept, and go to review.${name && " With no tag ticked, the group ends."}`);
    ask({ title: name ? "Edit the group" : "Make a group", content: [field("Name", title), members, about], confirm: "Save", action });
  }

  function list({ tags: tally }) {
    const change = asSeen(state.project.tags_version, load);
    put(groupButtons, h("a.button.quiet", { href: "#history?kind=tags" }, "Undo a change"), [...groups().keys()].map((name) => h("button", { onclick: () => group(name, change) }, "Edit the group ", h("bdi", name))), h("button", { onclick: () => group("", change) }, "Make a group"));
    const most = Math.max(1, ...Object.values(tally).map(({ yes }) => yes));
    const counted = tags().map((tag) => ({ ...tag, yes: 0, no: 0, unknown: 0, ...tally[tag.id] }));
    const row = (tag) => {
      const act = (text, onclick) => h("button.quiet", { onclick, "aria-label": `${text} ${tag.name}` }, text);
      return [
        h(".about", h("a", { href: `#browse?tag=${tag.id}` }, h("bdi", tag.name)), h("bdi.muted", [tag.description, tag.group && `One of ${tag.group}`, tag.parent !== null && `Implies ${tagName(tag.parent)}`].filter(Boolean).join(" · "))),
        h(".row.figure", h("span", number(tag.yes)), h(".track", h(".fill", { style: { width: `${(100 * tag.yes) / most}%` } }))),
        number(tag.no),
        number(tag.unknown),
        h(
          ".row.end.tight",
          h("a.button.quiet", { href: `#label?mode=hunt&tag=${tag.id}`, "aria-label": `Hunt ${tag.name}` }, "Hunt"),
          state.is_owner && act("Edit", () => askForTag(tag, load, change)),
          state.is_owner && tags().length > 1 && [act("Merge", () => merge(tag, change)), act("Remove", () => remove(tag, change))],
        ),
      ];
    };
    const listed = h("div");
    const draw = () => {
      const found = counted.filter((tag) => plain(`${tag.name} ${tag.description} ${tag.group ?? ""}`).includes(plain(search.value))).sort(ORDERS[order.value]);
      put(listed, found.length ? table(["Tag", "Given", "Refused", "Unknown", h("span.unseen", "Actions")], found.map(row)) : h("p.empty", counted.length ? "No tag matches." : "There are no tags yet."));
    };
    (search.oninput = order.onchange = draw)();
    return listed;
  }

  load();
  const add = state.is_owner && h(".row", groupButtons, h("button.primary", { onclick: () => askForTag({}, load) }, "Add a tag"));
  return [heading("Tags", `The counts are of people's answers, the audit's included.${state.is_owner ? "" : " Only the owner can change tags."}`, add), h(".row.filters", search, order), place];
}
