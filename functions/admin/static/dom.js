// Builds elements. Strings only ever become text nodes, never markup.

// Joiners are left alone, since ordinary words and emoji need them.
const INVISIBLE = /(?![\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export const byId = (id) => document.getElementById(id);

/** An element. `onclick` and the like take listeners. Whatever is null or false is left out. */
export function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const isPresent = (value) => value != null && value !== false;
const nodes = (children) => children.flat(Infinity).filter(isPresent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** Someone else's text, which can neither hide characters nor reorder the text around it. */
export function foreign(text) {
  const escape = (mark) => `\\u{${mark.codePointAt(0).toString(16)}}`;
  return h("bdi", {}, text.replace(INVISIBLE, escape));
}

export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

export function form(attributes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { novalidate: true, onsubmit, ...attributes }, children);
}

export function textInput(attributes) {
  const asTyped = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { type: "text", ...asTyped, ...attributes });
}

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** Rows of [label, value], without those that have no value. */
export function facts(className, rows) {
  const fact = ([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value));
  return h("dl", { class: className }, rows.filter(([, value]) => value).map(fact));
}

/** Replaces the content. Focus moves to the element with the same `data-focus`, or stays near. */
export function redraw(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  container.replaceChildren(...nodes(children));
  if (!focused || focused.isConnected) return;
  const successor = [...container.querySelectorAll("[data-focus]")].find(
    (element) => element.dataset.focus === focused.dataset.focus,
  );
  (successor ?? container.closest("[tabindex]"))?.focus({ preventScroll: true });
}
