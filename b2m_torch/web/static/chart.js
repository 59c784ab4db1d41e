// The learning curve, and a figure with its interval.

import { h, number, percent, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [560, 260, 46, 22, 12, 44];

/** A point has `answers` and a `value` from 0 to 1, and perhaps `low` and `high`. */
export function curveChart(points) {
  const last = Math.max(points.at(-1).answers, 4);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(last / 4))).find((n) => n >= last / 5);
  const ticks = Array.from({ length: Math.ceil(last / step) + 1 }, (_, n) => n * step);
  const x = (answers) => LEFT + ((WIDTH - LEFT - RIGHT) * answers) / ticks.at(-1);
  const y = (value) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - value);
  const path = (part, name) => part.map((point) => `${x(point.answers)},${y(point[name])}`).join(" ");
  const words = (point) => `${percent(point.value)} after ${number(point.answers)} answers`;
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "chart", role: "img", "aria-label": `F1: ${points.map(words).join(", ")}` },
    [0, 0.25, 0.5, 0.75, 1].map((value) => [
      svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, percent(value)),
    ]),
    ticks.map((tick) => svg("text", { x: x(tick), y: y(0) + 18, "text-anchor": "middle" }, number(tick))),
    svg("text", { x: (WIDTH + LEFT - RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, "Answers"),
    "low" in points[0] && svg("polygon", { points: `${path(points, "high")} ${path([...points].reverse(), "low")}` }),
    svg("polyline", { points: path(points, "value") }),
    points.map((point) => svg("circle", { cx: x(point.answers), cy: y(point.value), r: 4 }, svg("title", words(point)))),
  );
}

export const range = ({ low, high }) => `${Math.round(100 * low)} to ${percent(high)}`;

export function interval(figure) {
  if (!figure) return h("span.muted", "too few examples");
  const { value, low, high } = figure;
  const bar = h(".track", h(".span", { style: { left: `${100 * low}%`, width: `${100 * (high - low)}%` } }), h(".dot", { style: { left: `${100 * value}%` } }));
  return h(".row.figure", h("span", percent(value)), bar, h("span.muted.small", range(figure)));
}
