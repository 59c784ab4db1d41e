// The screen of tags, and the dialogs that change them.

import { call, get, post, refresh, state, tagName, tagOptions, tags } from "./api.js";
import { ask, count, field, h, heading, loading, number, put, select, table, toast } from "./dom.js";

/** Edits a tag or, if it has no id, adds it. `then` takes its id. */
export function askForTag(tag, then) {
  const isNew = tag.id === undefined;
  const name = h("input", { value: tag.name ?? "", required: "", maxlength: 200 });
  const description = h("input", { value: tag.description ?? "", maxlength: 2000 });
  const parent = select([["", "None"], ...tagOptions().filter(([id]) => id !== tag.id)], tag.parent);
  const action = async () => {
    const body = { name: name.value, description: description.value, parent: parent.value === "" ? null : Number(parent.value) };
    const id = await (isNew ? post("tags", body) : call("PUT", `tags/${tag.id}`, body));
    await refresh();
    then(id);
  };
  const content = [
    field("Name", name),
    field("Description, which the model learns from too", description),
    isNew ? h("p.muted", "It is unknown on the answers so far. A hunt for it brings the likely ones back.") : field("Parent, which every item with this tag then has too", parent),
  ];
  ask({ title: isNew ? "Add a tag" : "Edit the tag", content, confirm: isNew ? "Add" : "Save", action });
}

export function tagsScreen() {
  const place = h(".panel.flush");
  const load = () => put(place, loading("Counting", Promise.all([get("tally"), refresh()]), ([tally]) => list(tally.tags)));
  const change = (request, message) => request.then(() => (toast(message), load()));

  function merge(tag, counts) {
    const into = select(tagOptions().filter(([id]) => id !== tag.id));
    const warning = h("p.warning", `${count(counts.yes, "item")} with ${tag.name} will have the other tag in its place. This cannot be undone.`);
    const action = () => change(post(`tags/${tag.id}/merge`, { into: Number(into.value) }), `Merged ${tag.name}.`);
    ask({ title: `Merge ${tag.name}`, content: [field("Into", into), warning], confirm: "Merge", isDanger: true, action });
  }

  function remove(tag, counts) {
    const content = h("p.warning", `People have given it to ${count(counts.yes, "item")}, and refused it for ${number(counts.no)}. It will be gone from all answers and predictions. This cannot be undone.`);
    ask({ title: `Remove ${tag.name}?`, content, confirm: "Remove", isDanger: true, action: () => change(call("DELETE", `tags/${tag.id}`), `Removed ${tag.name}.`) });
  }

  function list(tally) {
    const most = Math.max(1, ...Object.values(tally).map(({ yes }) => yes));
    const row = (tag) => {
      const counts = tally[tag.id] ?? { yes: 0, no: 0, unknown: 0 };
      const act = (text, onclick) => h("button.quiet", { onclick, "aria-label": `${text} ${tag.name}` }, text);
      return [
        h(".about", h("a", { href: `#browse?tag=${tag.id}` }, h("bdi", tag.name)), h("bdi.muted", [tag.description, tag.parent !== null && `Implies ${tagName(tag.parent)}`].filter(Boolean).join(" · "))),
        h(".row.figure", h("span", number(counts.yes)), h(".track", h(".fill", { style: { width: `${(100 * counts.yes) / most}%` } }))),
        number(counts.no),
        number(counts.unknown),
        h(
          ".row.end.tight",
          h("a.button.quiet", { href: `#label?mode=hunt&tag=${tag.id}`, "aria-label": `Hunt ${tag.name}` }, "Hunt"),
          state.is_owner && act("Edit", () => askForTag(tag, load)),
          state.is_owner && tags().length > 1 && [act("Merge", () => merge(tag, counts)), act("Remove", () => remove(tag, counts))],
        ),
      ];
    };
    return table(["Tag", "Given", "Refused", "Unknown", h("span.unseen", "Actions")], tags().map(row));
  }

  load();
  const add = state.is_owner && h("button.primary", { onclick: () => askForTag({}, load) }, "Add a tag");
  return [heading("Tags", `The counts are of people's answers.${state.is_owner ? "" : " Only the owner can change tags."}`, add), place];
}
