// Finding and making elements. Text only ever goes in as text, so no name can become markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return Object.assign(made, properties);
}

/** Gives each key its action while `target` has the focus. Shortcuts stay the browser's.
 * @param {HTMLElement} target @param {Record<string, () => void>} actions */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || !(event.key in actions)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** The number in one of the element's `data-` attributes, if it has that.
 * @param {HTMLElement} node @param {string} name */
export function numberIn(node, name) {
  const text = node.dataset[name];
  return text === undefined ? null : Number(text);
}
