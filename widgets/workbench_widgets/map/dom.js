// Elements are made here, and text only ever becomes a text node, so no name can be taken for markup.
const SHAPES = new Set(["svg", "path", "circle", "line", "polygon"]);

// Make an element. `description` is a tag with any classes, such as "div.legend". Attributes named on… are listeners.
export function make(description, attributes = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = SHAPES.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

// Replace an element's children. Falsy ones are left out, so `condition && child` may be passed.
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child));
  return element;
}

export function iconButton(label, path, onclick) {
  const icon = make("svg", { viewBox: "0 0 16 16" }, make("path", { d: path }));
  return make("button.tool", { title: label, "aria-label": label, onclick }, icon);
}

// Set a menu's options and its value, leaving alone what has not changed.
export function setOptions(select, names, chosen, labels = names) {
  const present = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(present) !== JSON.stringify(names.map((name, index) => [name, labels[index]]))) {
    fill(select, names.map((name, index) => make("option", { value: name }, labels[index])));
  }
  if (select.value !== chosen) select.value = chosen;
}

// A listener that leaves a control its own keys. JupyterLab would cancel them, as those that move among its cells.
export function keepOwnKeys(event) {
  const isPlain = !(event.shiftKey || event.ctrlKey || event.altKey || event.metaKey);
  if (isPlain && /^(Arrow|Enter$| $)/.test(event.key) && event.target.matches("input, select, button")) event.stopPropagation();
}

// Return a listener for the Enter key.
export const onEnter = (act) => (event) => event.key === "Enter" && !event.isComposing && act();

export const counted = (count) => count.toLocaleString("en");
