// The report's choices, and its preview. The file that is downloaded is the one in the frame.

import { post, state, tags } from "./api.js";
import { busy, failure, field, h, put, saveAs, select } from "./dom.js";

const QUOTES = [0, 1, 2, 3, 5].map((n) => [String(n), n ? `${n} for each tag` : "None"]);
const PAUSE = 400; // milliseconds after a change, in which another may follow

/** `reading` gives the weights and how dates are read, which the whole screen shares. */
export function reportMaker(offered, reading) {
  const title = kept("title", h("input", { placeholder: state.project.name, maxlength: 200 }));
  const summary = kept("summary", h("textarea", { rows: 4, placeholder: "In your own words, above the findings" }));
  const periods = [
    ["auto", "By a period that suits"],
    ...offered.periods.map((name) => [name, `By ${name}`]),
    ["none", "None"],
  ];
  const period = kept("period", select(periods, offered.has_trends ? "auto" : "none"));
  const columns = ticks("Compare by", offered.columns, offered.usual_columns);
  const names = tags().map((tag) => tag.name);
  const chosenTags = ticks("Tags", names, names);
  const quotes = kept("quotes", select(QUOTES, "2"));
  const notQuoted = new Map(stored("not quoted").get() ?? []);
  const quoteList = h(".ticks");
  const place = h(".sheet");
  const refusal = h("div", { hidden: true }); // by the button, from where the preview may be out of view
  let latest;
  let timer;

  function choices() {
    const ticked = chosenTags.ticked();
    return {
      ...reading(),
      title: title.value.trim() || null,
      summary: summary.value,
      period: period.value,
      by: columns.ticked(),
      tags: ticked.length === names.length ? null : ticked,
      quotes: Number(quotes.value),
      not_quoted: [...notQuoted.keys()],
    };
  }

  /** A promise of the report for the present choices. It is made only once. */
  function preview() {
    clearTimeout(timer);
    const wanted = choices();
    const key = JSON.stringify(wanted);
    if (latest?.key === key) return latest.made;
    const own = { key, made: post("report", wanted) };
    latest = own;
    refusal.hidden = true;
    place.ariaBusy = "true";
    if (!place.querySelector("iframe")) put(place, busy("Making the preview"));
    const show = (view) => {
      put(place, view);
      place.ariaBusy = "false";
    };
    own.made.then(
      ({ html, quoted }) => {
        if (latest !== own) return;
        show(h("iframe", { title: "The report's preview", sandbox: "", srcdoc: html }));
        put(quoteList, [...quoted, ...notQuoted].map(quoteTick));
      },
      (error) => {
        if (latest !== own) return;
        latest = null;
        show(failure(error));
      },
    );
    return own.made;
  }

  function changed() {
    clearTimeout(timer);
    timer = setTimeout(preview, PAUSE);
  }

  function quoteTick([id, text]) {
    const onchange = (event) => {
      if (event.target.checked) notQuoted.delete(id);
      else notQuoted.set(id, text);
      stored("not quoted").set([...notQuoted]);
    };
    const box = h("input", { type: "checkbox", checked: !notQuoted.has(id), onchange });
    return h("label", box, h("span.clipped.small", text || id));
  }

  const button = h("button.primary", { type: "submit" }, "Download the report");
  const onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      const { html } = await preview();
      saveAs(new Blob([html], { type: "application/octet-stream" }), "report.html");
    } catch (error) {
      put(refusal, failure(error));
      refusal.hidden = false;
      refusal.scrollIntoView({ block: "nearest" });
    } finally {
      button.disabled = false;
    }
  };
  const form = h(
    "form.stack",
    { onsubmit, onchange: changed },
    field("Title", title),
    field("Summary", summary),
    offered.periods.length > 0 && field("Trends", period),
    offered.columns.length > 0 && columns.element,
    chosenTags.element,
    field("Quotes", quotes),
    h("details", h("summary", "Untick a quote to replace it"), quoteList),
    button,
    refusal,
  );

  /** Take a split of the shares into the report. */
  function include(name) {
    if (offered.columns.includes(name)) columns.tick(name);
    else if (name) period.value = name;
    stored("period").set(period.value);
    changed();
  }

  /** For when the items have changed. */
  function renew() {
    latest = null;
    preview();
  }

  preview();
  const about = h("p.muted", "The download is this preview. It opens in any browser, offline, and prints well.");
  const element = h("section.panel", h("h2", "One file to pass on"), about, h(".maker", form, place));
  return { element, changed, include, renew };
}

/** Every choice outlasts a look at another screen, and a reload. Else a kept summary would stand above other figures. */
function stored(name) {
  const key = `report choice ${name} ${state.folder} ${state.project.name}`; // the example shares the folder
  return {
    get: () => JSON.parse(sessionStorage.getItem(key)),
    set: (value) => sessionStorage.setItem(key, JSON.stringify(value)),
  };
}

/** The field or list, with the value that it had last, if it still offers that. */
export function kept(name, input) {
  const store = stored(name);
  const value = store.get();
  const isOffered = !input.options || [...input.options].some((option) => option.value === value);
  if (value !== null && isOffered) input.value = value;
  input.addEventListener("input", () => store.set(input.value));
  return input;
}

function ticks(legend, names, ticked) {
  const earlier = new Map(stored(legend).get() ?? []);
  const keep = () => stored(legend).set(names.map((name) => [name, boxes.get(name).checked]));
  const boxOf = (name) => h("input", { type: "checkbox", checked: earlier.get(name) ?? ticked.includes(name) });
  const boxes = new Map(names.map((name) => [name, boxOf(name)]));
  const setAll = (checked) => (event) => {
    for (const box of boxes.values()) box.checked = checked;
    if (checked) event.target.dispatchEvent(new Event("change", { bubbles: true }));
  };
  const shortcuts = [
    h("button.link.small", { onclick: setAll(true) }, "Tick all"),
    h("button.link.small", { onclick: setAll(false) }, "Tick none"),
  ];
  const labels = names.map((name) => h("label", boxes.get(name), h("bdi", name)));
  return {
    element: h(
      "fieldset",
      { onchange: keep },
      h("legend", legend),
      h(".ticks", labels),
      names.length > 5 && h(".row", shortcuts),
    ),
    ticked: () => names.filter((name) => boxes.get(name).checked),
    tick: (name) => {
      boxes.get(name).checked = true;
      keep();
    },
  };
}
