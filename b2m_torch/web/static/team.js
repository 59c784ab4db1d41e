// The owner's screen of people and their links.

import { linkTo } from "./address.js";
import { call, get, post, refresh, state } from "./api.js";
import { ask, field, h, heading, loading, number, panel, percent, put, reporting, select, table, toast } from "./dom.js";
import { asSeen } from "./seen.js";
import { announce, onTurn } from "./undo.js";

export function teamScreen(_, signal) {
  const place = h("div");
  const load = () => put(place, loading("Loading", Promise.all([get("links"), get("tally")]), list));

  function list([links, { people }]) {
    const answered = (name) => number(Object.hasOwn(people, name) ? people[name] : 0);
    const row = ([name, key]) => {
      const link = h("input.grow", { value: `${location.origin}${location.pathname}${linkTo("", key)}`, readonly: "", "aria-label": `The link of ${name}`, onfocus: () => link.select() });
      const copy = reporting(() => navigator.clipboard.writeText(link.value).then(() => toast("Copied.")));
      const action = () => asSeen(key, load)("DELETE", "links", { name }).then(load);
      const revoke = () => ask({ title: `Revoke the link of ${name}?`, content: h("p", "It stops working at once, and for good. The answers stay, and you can make a new link for the same name."), confirm: "Revoke", isDanger: true, action });
      return [h("bdi", name), answered(name), h(".row", link, navigator.clipboard && h("button.quiet", { onclick: copy }, "Copy"), h("button.quiet", { onclick: revoke }, "Revoke"))];
    };
    return table(["Person", "Answers", "Link"], [[h("bdi", state.person), answered(state.person), h("span.muted", "Your own. Keep it to yourself.")], ...links.map(row)]);
  }

  const name = h("input", { required: "", maxlength: 200, autocomplete: "off" });
  const onsubmit = reporting(async (event) => {
    event.preventDefault();
    await post("links", { name: name.value });
    name.value = "";
    load();
  });
  const shares = [...new Set([0, 0.05, 0.1, 0.2, 0.5, state.project.overlap])].sort().map((share) => [share, share ? percent(share) : "None"]);
  const onchange = reporting(() => call("PUT", "overlap", { share: Number(overlap.value) }).then(announce).then(refresh));
  const overlap = select(shares, state.project.overlap, { onchange });
  onTurn(signal, () => (overlap.value = state.project.overlap));
  load();
  return [
    heading("Team", "Each person gets a link of their own. They can label, browse and see the quality."),
    state.is_private && h("p.warning", "These links work only on this computer, since the page was started for it alone. “A team” in the manual says how to let others in."),
    panel("People", place, h("form.row.bottom", { onsubmit }, field("Name", name), h("button.primary", { type: "submit" }, "Make a link"))),
    panel("Second opinions", h(".row", field("Share of items that a second person answers too", overlap)), h("p.muted", "They show how well people agree. Otherwise no item goes to two people, and one that is left open goes back after 15 minutes.")),
  ];
}
