// The owner's screen for finding themes, and making tags of them.

import { go } from "./address.js";
import { get, post, refresh, state, tags } from "./api.js";
import { ask, count, empty, failedLoad, field, focusCancel, h, heading, percent, put, reporting, toast } from "./dom.js";
import { progress, watch } from "./job.js";
import { ThemeDrafts } from "./theme_drafts.js";
import { announce, onTurn } from "./undo.js";

export function themesScreen(_, signal) {
  const [list, outcome, bar] = [h(".stack"), h("div", { role: "status" }), progress("theming", () => look())];
  const drafts = new ThemeDrafts();
  const n = h("input", { type: "number", min: 1, max: 200, value: drafts.search.n, required: "", oninput: () => drafts.changeSearch({ n: n.value }) });
  const stopWords = h("input", { value: drafts.search.stopWords, dir: "auto", placeholder: "acme, customer service", oninput: () => drafts.changeSearch({ stopWords: stopWords.value }) });
  const llm = { url: h("input", { type: "url", placeholder: "http://localhost:11434/v1" }), model: h("input"), key: h("input", { type: "password", autocomplete: "off" }), batch_size: h("input", { type: "number", min: 1, value: 4, required: "" }) };
  const find = h("button", { type: "submit" }, "Find themes");
  const [keep, total] = [h("button.primary", { onclick: reporting(keepTicked) }, "Keep as tags"), h("span.grow")];
  const actions = h(".panel.row.sticky", { hidden: true }, total, keep);
  const names = h("datalist", { id: "tag-names" }, tags().map(({ name }) => h("option", { value: name })));
  let shown = [];

  const onsubmit = reporting(async (event) => {
    event.preventDefault();
    const connection = Object.fromEntries(Object.entries(llm).map(([name, own]) => [name, own.value.trim()]));
    if (connection.url && !connection.model) return llm.model.focus(), toast("Name the LLM's model too.");
    const action = () => search(connection.url ? connection : null);
    const nChanged = shown.filter((theme) => drafts.isChanged(theme)).length;
    if (!nChanged) return action();
    const content = h("p.warning", `You have ticked or named ${count(nChanged, "theme")}. A new search drops what you have not kept as tags.`);
    ask({ title: "Find themes anew?", content, confirm: "Find anew", isDanger: true, action });
    focusCancel();
  });
  const ticked = () => shown.filter((theme) => drafts.of(theme).isTicked);

  async function search(connection) {
    find.disabled = true;
    await post("theming", { n: n.value, stop_words: stopWords.value, connection }).finally(() => (find.disabled = false));
    await look();
  }

  async function keepTicked() {
    const isFirst = !tags().length;
    const chosen = ticked();
    const entry = await post("themes/keep", chosen.map((theme) => ({ number: theme.number, name: drafts.of(theme).name }))).catch((error) => {
      if (error.isStale) load();
      throw error;
    });
    drafts.forget(chosen);
    draw(shown.filter((theme) => !chosen.some(({ number }) => number === theme.number))); // at once, as their ticks no longer count
    await refresh();
    announce(entry, isFirst ? "Now check the model's first suggestions." : ["Now ", h("a", { href: "#label" }, "check the model's first suggestions"), "."]);
    if (isFirst) go("label");
    else await load();
  }

  function showTotal() {
    const chosen = ticked().map((theme) => drafts.of(theme).name.trim().toLowerCase());
    put(total, chosen.length ? `${count(chosen.length, "theme")} ticked, for ${count(new Set(chosen).size, "tag")}` : "Tick the themes that you want as tags.");
    [keep.disabled, actions.hidden] = [!chosen.length, !shown.length];
  }

  function row(theme) {
    const draft = drafts.of(theme);
    function change(changes) {
      drafts.change(theme, changes);
      box.checked = drafts.of(theme).isTicked;
      showTotal();
    }
    const box = h("input", { type: "checkbox", checked: draft.isTicked, "aria-label": `Keep ${theme.theme}`, onchange: () => change({ isTicked: box.checked }) });
    const oninput = (event) => change({ name: event.target.value, isTicked: true });
    const size = theme.is_set_aside ? `${count(theme.n_items, "item")}, or ${percent(theme.share)}. ` : `About ${percent(theme.share)} of the items. `;
    const drop = reporting(() => post("themes/drop", { number: theme.number }).finally(load).then(announce));
    return h(
      "li.panel",
      h(".row.tight.title", h("label.tick", box), h("input.grow", { value: draft.name, maxlength: 200, dir: "auto", list: names.id, "aria-label": `The name of ${theme.theme}`, oninput }), !theme.is_set_aside && h("button.quiet", { onclick: drop, "aria-label": `Drop ${theme.theme}` }, "Drop")),
      h("p.muted.small", h("strong", size), h("bdi", theme.description)),
      Object.values(theme.examples).map((text) => h("p.small.clipped.quoted", { dir: "auto", title: text }, text)),
    );
  }

  async function load() {
    const found = await get("themes").catch((error) => error);
    if (found instanceof Error) put(list, failedLoad(found));
    else draw(found);
  }

  function draw(found) {
    shown = found;
    const advice = h("p.muted", "The clearest come first. Change a name as you like. To merge themes, give them the same name, or that of a tag.");
    const themes = shown.filter((theme) => !theme.is_set_aside);
    const aside = shown.filter((theme) => theme.is_set_aside);
    put(
      list,
      themes.length ? [advice, h("ul.themes", themes.map(row))] : empty("No themes are proposed", "Press Find themes. It takes some seconds."),
      aside.length > 0 && [h("h2", "Set aside"), h("p.muted", "This wording makes no theme. Tick a group to have a tag for it."), h("ul.themes", aside.map(row))],
    );
    find.classList.toggle("primary", !themes.length);
    showTotal();
  }

  const look = watch("theming", signal, (job) => {
    bar.show(job, "Finding themes");
    find.disabled = job.is_running;
    put(outcome, job.error ? h("p.error", { role: "alert" }, job.error) : job.result?.words && h("p.muted", job.result.words));
    if (!job.is_running) load();
  });
  onTurn(signal, load);
  const naming = h("details", h("summary", "Let an LLM name them"), h("p.muted.small", `It gets six texts or passages of each theme, from ${state.project.outgoing_columns.join(" and ")}. They go only to this address.`), h(".row", field("Address", llm.url), field("Model", llm.model), field("Key, which is never stored", llm.key), field("Most themes in a request", llm.batch_size)));
  const about = tags().length ? "Find what your tags do not cover yet." : ["First find what the items are about, and keep the themes that you care for. Or ", h("a", { href: "#tags" }, "add tags of your own"), "."];
  return [heading("Themes", about), h("form.panel", { onsubmit }, h(".row.bottom", field("How many", n), field("Stop words, which name no theme", stopWords), find), naming, bar, outcome), list, names, actions];
}
