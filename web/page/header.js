// What is above the tabs: the date of the run, and the findings.

import { element } from "./dom.js";
import { aroundPrinting, isPrinting } from "./printing.js";

/** Folds away all but the first few findings, which leaves the first screen room for the view.
 * @param {HTMLOListElement} list */
function foldFindings(list) {
  const isPhone = matchMedia("(width < 700px)").matches;
  const shown = isPhone ? 1 : 3;
  const rest = [...list.children].slice(shown);
  // In a wide window, one more sentence takes no more room than saying that there is one.
  if (rest.length <= (isPhone ? 0 : 1)) return;
  const details = element(
    "details",
    {},
    element("summary", {}, `${rest.length} more`),
    element("ol", { start: shown + 1 }, ...rest),
  );
  list.after(details);
  let wasOpen = false;
  aroundPrinting(() => {
    if (isPrinting) wasOpen = details.open;
    details.open = isPrinting || wasOpen;
  });
}

for (const list of document.querySelectorAll(".ranked ol")) {
  foldFindings(/** @type {HTMLOListElement} */ (list));
}

for (const time of document.querySelectorAll("time")) {
  time.dateTime = time.textContent ?? "";
  const date = new Date(time.dateTime);
  if (Number.isNaN(date.getTime())) continue;
  time.textContent = date.toLocaleString(undefined, {
    day: "numeric",
    month: "long",
    year: "numeric",
    hour: "numeric",
    minute: "2-digit",
    timeZoneName: "short",
  });
}
