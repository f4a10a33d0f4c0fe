// A labelled input that can say what is wrong with it.

import { h, redraw } from "./dom.js";

/** `input` needs an id. `suffix` stands after it, as a unit does. */
export function field(label, input, hint, suffix) {
  const [hintId, faultId] = [`${input.id}-hint`, `${input.id}-fault`];
  const fault = h("p", { id: faultId, class: "fault", role: "alert" });
  input.setAttribute("aria-describedby", `${hintId} ${faultId}`);
  input.addEventListener("input", () => say(""));

  function say(words) {
    redraw(fault, words);
    input.setAttribute("aria-invalid", String(Boolean(words)));
  }

  return {
    element: h(
      "div",
      { class: "field" },
      h("label", { for: input.id }, label),
      h("div", { class: "entry" }, input, suffix),
      fault,
      h("small", { id: hintId }, hint),
    ),
    refuse(words) {
      say(words);
      input.focus();
    },
  };
}
