// Paper has no controls, so a printout has what they would have brought into sight.

/** The characters that fit across a sheet of paper, at the size that `print.css` sets. */
export const PAPER_WIDTH = 110;

export let isPrinting = false;

for (const type of ["beforeprint", "afterprint"]) {
  addEventListener(type, () => {
    isPrinting = type === "beforeprint";
  });
}

/** Has `draw` called just before a printout is made, and again after it. @param {() => void} draw */
export function aroundPrinting(draw) {
  addEventListener("beforeprint", draw);
  // Firefox still has the paper's style during this event, so widths are right only a frame later.
  addEventListener("afterprint", () => requestAnimationFrame(draw));
}
