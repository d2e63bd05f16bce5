// Builds elements. Strings become text nodes, so nothing that a model or a user wrote is ever parsed as markup.

/** `h("a.button", {href, onclick}, "text", child)`. Attributes and children that are false or null are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, ...children);
}

export function show(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

/** A disclosure whose body is made when it is first opened. */
export function fold(selector, heading, makeBody) {
  const body = h("div.body");
  const details = h(selector, {}, h("summary", {}, heading), body);
  details.refill = async () => details.open && show(body, await makeBody());
  details.addEventListener("toggle", details.refill);
  return details;
}

/** Calls `draw` only when the value differs from the last one, which spares the user's focus and selection. */
export function onChange(draw) {
  let last;
  return (value) => {
    const now = JSON.stringify(value);
    if (now !== last) draw(value);
    last = now;
  };
}

export function setStatus(element, status) {
  element.dataset.status = status;
  if (element.textContent !== status) element.textContent = status;
}
