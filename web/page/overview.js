// What the panel beside the tree shows while no row is selected: the rows that are largest by themselves.

import { printAmount } from "./amounts.js";
import { grid, ownAmounts, rows } from "./data.js";
import { byId, element } from "./dom.js";

const MOST_ROWS = 8;

/** @param {Measure} measure */
function listLargest(measure) {
  const own = ownAmounts(measure);
  const all = own.reduce((sum, amount) => sum + amount, 0);
  const largest = [...own.keys()].filter((row) => own[row] > 0).sort((a, b) => own[b] - own[a]);
  const items = largest.slice(0, MOST_ROWS).map((row) => {
    const amount = element("span", { className: "meter" }, printAmount(own[row], measure.unit));
    amount.style.setProperty("--share", `${(100 * own[row]) / all}%`);
    const name = element("bdi", {}, rows[row].name);
    return element("li", {}, amount, element("a", { href: `#view=tree&row=${row}` }, name));
  });
  const lessBelow = measure.isAddedUp ? "" : ", less that of the rows below";
  const title = measure.name === "user" ? "Most self time" : `Most ${measure.noun}${lessBelow}`;
  return [element("h3", {}, title), element("ol", { className: "functions" }, ...items)];
}

byId("overview").prepend(...listLargest(grid.measures[0]));
