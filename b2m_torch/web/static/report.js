// The screen of results: each tag's share, the report, and a check of new items.

import { get, post, state } from "./api.js";
import { count, field, h, heading, loading, panel, put, select, table } from "./dom.js";
import { newItems } from "./new-items.js";
import { kept, reportMaker } from "./report-maker.js";

const ORDERS = [["", "Work it out"], ["true", "The day first"], ["false", "The month first"]];
const share = (value, isFine) => `${(100 * value).toFixed(isFine || value < 0.0995 ? 1 : 0)}%`;

export function reportScreen(_, signal) {
  const draw = (offered) => {
    const { periods, dates, columns } = offered;
    const choice = (names) => names.map((name) => [name, name]);
    const figures = h("div");
    const tag = h("span");
    const onchange = () => {
      load();
      maker?.changed();
    };
    const column = kept("dates", select(choice(dates), dates[0], { onchange }));
    const order = kept("order", select(ORDERS, "", { onchange }));
    const weights = kept("weights", select([["", "None"], ...choice(offered.weights)], "", { onchange }));
    const reading = () => ({ weights: weights.value || null, date_column: column.value || null, day_first: order.value ? JSON.parse(order.value) : null });
    const maker = state.is_owner ? reportMaker(offered, reading) : null;
    const onSplit = () => {
      load();
      maker?.include(by.value);
    };
    const by = select([["", "Nothing"], ...choice([...new Set([...periods, ...columns])])], "", { onchange: onSplit });

    function load() {
      const wanted = { ...reading(), by: by.value || null };
      if (columns.includes(by.value)) wanted.date_column = null;
      put(tag);
      put(figures, loading("Counting", post("shares", wanted), (found) => sharesView(found, by.value, tag)));
    }

    function itemsAdded() {
      load();
      maker.renew();
    }

    load();
    const shared = [offered.weights.length > 0 && field("Weights", weights), dates.length > 1 && field("Dates from", column), offered.may_swap && field("In dates like 01/02/2025", order)];
    return h(".stack", shared.some(Boolean) && h(".row.bottom", shared), maker?.element, panel("How common each tag is", h(".row.bottom", field("Split by", by), tag), figures), state.is_owner && newItems(signal, itemsAdded));
  };
  return [heading("Report", "What the items are about, with the model's mistakes corrected by the audit."), loading("Looking at the columns", get("splits"), draw)];
}

function sharesView({ rows, limits, unread, unused_weights: unused, weighted_by: weightedBy }, by, tagPlace) {
  const byTag = Map.groupBy(rows, (row) => row.tag);
  const size = (name) => byTag.get(name).reduce((sum, row) => sum + row.share * row.items, 0);
  const names = [...byTag.keys()].sort((a, b) => size(b) - size(a));
  const place = h("div");
  const show = (name) => {
    const shown = by ? byTag.get(name) : names.map((own) => byTag.get(own)[0]);
    const top = Math.max(0.01, ...shown.map((row) => row.high ?? row.share));
    const bar = ({ share: value, low, high }) => h(".track", low !== null && h(".span", { style: { left: `${(100 * low) / top}%`, width: `${(100 * (high - low)) / top}%` } }), h(".dot", { style: { left: `${(100 * value) / top}%` } }));
    const figure = (row) => h(".row.figure", h("span", share(row.share)), bar(row), h("span.muted.small", row.low === null ? "a belief" : [row.low, row.high].map((end) => share(end, row.high - row.low < 0.03)).join(" to ")));
    put(place, table([by || "Tag", `${weightedBy ? "Weighted share" : "Share"}, and where the truth lies 19 times out of 20`], shown.map((row) => [[h("bdi", by ? row.part : row.tag), by && h("span.muted.small", ` ${count(row.items, "item")}`)], figure(row)])));
  };
  if (by) put(tagPlace, field("Tag", select(names.map((name) => [name, name]), names[0], { onchange: (event) => show(event.target.value) })));
  show(names[0]);
  return h(".stack", unused && h("p.warning", unused, " Choose it under Weights."), unread && h("p.warning", unread), limits && h("p.warning", limits, " ", h("a", { href: "#label?mode=audit" }, "Answer an audit")), place);
}
