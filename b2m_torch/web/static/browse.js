// The screen for finding items, and for giving or refusing one tag to many of them.

import { events, get, post, refresh, state, tagName, tagOptions, tags } from "./api.js";
import { ask, busy, chip, count, empty, failedLoad, h, heading, number, put, reporting, select, toast } from "./dom.js";
import { itemView } from "./item.js";
import { line, tagOf, tagsInView } from "./marks.js";
import { newRequest, send } from "./outbox.js";
import { announce, onTurn } from "./undo.js";

const SOURCES = [["", "Any source"], ["person", "Answered"], ["model", "Left to the model"], ["disputed", "In dispute"], ["audit", "In the audit"], ["postponed", "Postponed"]];
const MANY = 10; // answered items, from which a change is asked about first
const UNFILTERED = { phrase: "", like: null, tag: null, source: "", person: null, offset: 0 };
// These are kept while other screens are visited.
const selected = new Map();
let [filters, opened] = [UNFILTERED, null];
let keptFor; // the name of their project

/** The other tags that an item loses if this one is given or refused: its group's, or its children. */
function goingWith(id, isGiven) {
  const given = line(id).map(tagOf);
  const isLost = (tag) => (isGiven ? !given.includes(tag) && given.some(({ group }) => group && group === tag.group) : tag.id === id);
  return tags().filter((tag) => tag.id !== id && line(tag.id).map(tagOf).some(isLost)).map((tag) => tag.id);
}

export function browseScreen(parameters, signal) {
  if (keptFor !== state.project.name) {
    keptFor = state.project.name;
    filters = UNFILTERED;
    selected.clear();
  }
  if (parameters.has("tag")) (filters = { ...UNFILTERED, tag: Number(parameters.get("tag")) }), selected.clear();
  if (!tagName(filters.tag)) filters = { ...filters, tag: null };
  const [results, likeness, people] = [h("div", busy("Looking")), h("span"), h("span")];
  let version = state.project.tags_version; // of the tags on the screen
  let [latest, page, timer, isBusy] = [0, null, null, false];

  async function load(changes = {}) {
    filters = { ...filters, offset: 0, ...changes };
    if (!("offset" in changes)) selected.clear();
    const own = ++latest;
    results.ariaBusy = true;
    showSelection();
    put(likeness, filters.like !== null && h("button", { onclick: () => load({ like: null }) }, "Like ", h("bdi", filters.like), " ✕"));
    const found = await post("browse", filters).catch((error) => error);
    if (own !== latest) return;
    results.ariaBusy = false;
    page = found instanceof Error ? null : found;
    if (page && !page.items.length && filters.offset > 0) return load({ offset: 0 });
    if (!page?.items.some(({ id }) => id === opened)) selected.delete(opened); // its answer has taken it out of the matches
    opened = null;
    for (const { id, position } of page?.items ?? []) {
      if (selected.get(id)?.position !== position) selected.delete(id); // the id has passed to another item
    }
    choose(choosable().filter(({ id }) => selected.has(id)), true); // as they stand now
    put(results, page ? list() : failedLoad(found));
    showSelection();
  }

  function list() {
    if (!page.total) return empty("No item matches", "Try fewer filters, or a shorter phrase.");
    const [first, last] = [filters.offset + 1, filters.offset + page.items.length];
    const turn = (text, offset, disabled) => h("button", { disabled, onclick: () => load({ offset }).then(() => scrollTo(0, 0)) }, text);
    const pages = Math.ceil(page.total / page.page_size);
    const onchange = () => load({ offset: (Math.min(Math.max(Math.round(jump.value), 1), pages) - 1) * page.page_size }).then(() => scrollTo(0, 0));
    const jump = h("input.page", { type: "number", min: 1, max: pages, value: filters.offset / page.page_size + 1, "aria-label": "Page", onchange });
    return [
      h("ul.results", page.items.map(row)),
      h(".row.end", h("span.muted.grow", `${number(first)} to ${number(last)} of ${number(page.total)}`), pages > 1 && h(".row", "Page", jump, `of ${number(pages)}`), turn("Previous", filters.offset - page.page_size, first === 1), turn("Next", last, last >= page.total)),
    ];
  }

  function row(item) {
    const onchange = (event) => choose([item], event.target.checked);
    const box = h("input", { type: "checkbox", value: item.id, "aria-label": `Select ${item.id}`, checked: selected.has(item.id), disabled: item.state === "audit", onchange });
    const by = item.by.length > 0 && `${item.is_complete ? "Answered" : "Partly answered"} by ${item.by.map((name) => name || "a sheet").join(", ")}`;
    const marks = h(
      ".row.small",
      item.given.map((id) => chip(tagName(id))),
      item.disputed.map((id) => chip(`${tagName(id)}: in dispute`, "unsure")),
      item.suggested.map((id) => chip(tagName(id), "guessed")),
      h("bdi.muted", [item.suggested.length && "Suggested by the model", by, item.state === "audit" ? "In the audit, so it cannot be selected: its answer must be given with no suggestions" : item.state].filter(Boolean).join(" · ")),
    );
    const open = h("a.button.quiet", { href: `#label?${new URLSearchParams({ item: item.id })}`, "aria-label": `Open ${item.id}`, onclick: () => void (opened = item.id) }, "Open");
    return h("li", h("label.tick", box), h(".grow", itemView(item, 320), marks), h(".row", h("button.quiet", { onclick: () => load({ like: item.id }).then(() => scrollTo(0, 0)) }, "More like this"), open));
  }

  function choose(items, isChosen) {
    for (const item of items) isChosen ? selected.set(item.id, item) : selected.delete(item.id);
    showSelection();
  }

  const choosable = () => page?.items.filter((item) => item.state !== "audit") ?? [];
  const all = h("input", { type: "checkbox", onchange: () => choose(choosable(), all.checked) });
  const everyMatch = h("button.link", { hidden: true, onclick: reporting(chooseMatches) });
  const none = h("button.link", { hidden: true, onclick: () => (selected.clear(), showSelection(), all.focus()) }, "Select none");
  const total = h("span.muted.grow", { role: "status" });
  const bulkTag = select([["", "Choose a tag"], ...tagOptions()], filters.tag, { "aria-label": "The tag to give or refuse", onchange: showSelection });
  const [give, refuse] = [true, false].map((isGiven) => h(isGiven ? "button.primary" : "button", { onclick: reporting(() => decide(isGiven)) }, isGiven ? "Give" : "Refuse"));

  async function chooseMatches() {
    const own = latest;
    setBusy(true);
    const { items } = await post("browse", { ...filters, offset: 0, size: page.most_at_once }).finally(() => setBusy(false));
    if (own !== latest) return;
    selected.clear();
    choose(items.filter((item) => item.state !== "audit").map((item) => ({ ...item, isUnseen: !page.items.some(({ id }) => id === item.id) })), true);
  }

  function setBusy(isNow) {
    isBusy = isNow;
    showSelection();
  }

  function showSelection() {
    for (const box of results.querySelectorAll(".tick input")) box.checked = selected.has(box.value);
    [everyMatch.hidden, none.hidden] = [!page || page.total <= page.page_size, !page || !selected.size];
    if (page) put(everyMatch, page.total > page.most_at_once ? `Select the first ${number(page.most_at_once)}` : `Select all ${number(page.total)} matches`);
    put(total, [page && count(page.total, "item"), selected.size && `${number(selected.size)} selected`].filter(Boolean).join(" · "));
    give.disabled = refuse.disabled = !page || !selected.size || bulkTag.value === "" || isBusy;
    all.disabled = !choosable().length;
    all.checked = !all.disabled && choosable().every((item) => selected.has(item.id));
  }

  async function decide(isGiven) {
    const [tag, request, items] = [Number(bulkTag.value), newRequest(), [...selected.values()]];
    const reload = () => Promise.all([load({ offset: filters.offset }), refresh()]);
    const seen = Object.fromEntries(items.map((item) => [item.id, item.seen]));
    const positions = Object.fromEntries(items.map((item) => [item.id, item.position]));
    const inView = tagsInView();
    const others = goingWith(tag, isGiven);
    const lost = others.filter((id) => items.some((item) => item.given.includes(id))).map(tagName).join(", ");
    const also = !isGiven && others.length ? ` Its children are refused with it: ${others.map(tagName).join(", ")}.` : "";
    const { group } = tagOf(tag);
    const reopened = !isGiven && group && items.some((item) => item.given.includes(tag)) ? ` Where it was given, the model chooses another tag of ${group} until someone does.` : "";
    const action = async () => {
      setBusy(true);
      try {
        const entry = await send("answer-tag", { request, items: items.map(({ id }) => id), tag, is_given: isGiven, seen, positions, ...inView });
        announce(entry, also, reopened);
      } catch (error) {
        toast(error.message);
      }
      isBusy = false;
      selected.clear();
      await reload();
    };
    const changed = items.filter((item) => (isGiven ? item.is_complete && !item.given.includes(tag) : item.given.includes(tag))).length;
    const unseen = items.filter((item) => item.isUnseen).length;
    if (changed < MANY && !lost && !unseen) return action();
    const content = [unseen > 0 && `This counts as your answer on ${count(unseen, "item")} on other pages too.`, changed > 0 && `This reverses what people said of ${tagName(tag)} on ${count(changed, "item")}.`, lost && `It also takes away ${lost}, which people gave.`];
    const [title, confirm] = changed || lost ? ["Change people's answers?", "Change them"] : ["Answer for all of them?", "Answer them"];
    ask({ title, content: h("p.warning", content.filter(Boolean).join(" ")), confirm, isDanger: true, action });
  }

  const oninput = (event) => {
    clearTimeout(timer);
    timer = setTimeout(() => load({ phrase: event.target.value }), 200);
  };
  const byTag = (event) => {
    bulkTag.value = event.target.value;
    load({ tag: event.target.value === "" ? null : Number(event.target.value) });
  };
  const tagFilter = select([["", "Any tag"], ...tagOptions()], filters.tag, { "aria-label": "Tag", onchange: byTag });

  /** The chosen tag may stand for more than it did, so it has to be chosen again. */
  function followTags() {
    if (!state.project || version === state.project.tags_version) return;
    version = state.project.tags_version;
    const isFilterGone = filters.tag !== null && !tagName(filters.tag);
    if (bulkTag.value !== "" || isFilterGone) toast("The tags have changed, so choose the tag again.");
    for (const list of [bulkTag, tagFilter]) put(list, list.firstChild, tagOptions().map(([id, name]) => h("option", { value: id }, name)));
    bulkTag.value = "";
    tagFilter.value = isFilterGone ? "" : (filters.tag ?? "");
    load(isFilterGone ? { tag: null } : { offset: filters.offset });
  }

  events.addEventListener("state", followTags, { signal });
  get("tally").then((tally) => {
    const names = Object.keys(tally.people);
    const options = [[-1, "Anyone"], ...names.map((name, n) => [n, name || "No name"])];
    put(people, select(options, names.indexOf(filters.person), { "aria-label": "Person", onchange: (event) => load({ person: names[event.target.value] ?? null }) }));
  }, () => {});
  showSelection();
  load({ offset: filters.offset });
  onTurn(signal, () => load({ offset: filters.offset }));
  return [
    heading("Browse", "Find items, and give or refuse one tag for many at once."),
    h(
      ".row.filters",
      state.project.has_text && h("input.grow", { type: "search", value: filters.phrase, placeholder: "Search for a phrase", "aria-label": "Search", oninput }),
      tagFilter,
      select(SOURCES, filters.source, { "aria-label": "Source", onchange: (event) => load({ source: event.target.value }) }),
      people,
      likeness,
    ),
    h(".panel.flush", h(".row.bulk", h("label.row", all, "All on this page"), everyMatch, none, total, h(".row.deciding", bulkTag, refuse, give)), results),
  ];
}
