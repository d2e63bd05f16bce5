// The assistant's question. It is not modal, so that the steps that led to it can still be read.

import { h, show } from "./dom.js";

const SETTLING = 500; // milliseconds, so that the second half of a double click cannot allow the next question

export function approvalDialog(onAnswer, onClose) {
  const element = h("dialog.approval", { "aria-labelledby": "question" });
  let shown;

  /** True if the question is a new one. */
  function update(question) {
    if (question?.id === shown) return false;
    shown = question?.id;
    if (element.open) {
      element.close();
      onClose();
    }
    if (!question) return false;
    show(element, form(question, onAnswer));
    element.show();
    const isCut = [...element.querySelectorAll("h2, pre, p")].some((each) => each.scrollHeight > each.clientHeight + 1);
    element.querySelector(".more-below").hidden = !isCut;
    return true;
  }

  return { element, update };
}

function form({ id, agent, title, preview, for_session: forSession }, onAnswer) {
  const answer = (scope) => onAnswer({ question: id, scope, reason: scope === "no" ? reason.value : "" });
  const allow = (selector, scope, label) => {
    const button = h(selector, { type: "button", disabled: true, onclick: () => answer(scope) }, label);
    setTimeout(() => (button.disabled = false), SETTLING);
    return button;
  };
  // The focus goes here, so a key that was meant for the chat can at worst refuse.
  const reason = h("input", { autofocus: true, "aria-label": "Why not", placeholder: "Why not (optional)" });
  const refuse = (event) => {
    event.preventDefault();
    answer("no");
  };
  const isDiff = preview.startsWith("--- ");
  const lines = preview
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => h("span", { "data-mark": isDiff && line[0] }, `${line}\n`));
  return h(
    "form",
    { onsubmit: refuse, onkeydown: (event) => event.key === "Escape" && refuse(event) },
    h("h2.verbatim", { id: "question" }, `${agent} asks: ${title}`),
    h("pre.diff", { tabindex: 0 }, lines),
    h("p.more-below", { hidden: true }, "There is more: scroll to read all of it."),
    forSession && h("p.quiet.verbatim", {}, `For the session means: ${forSession}`),
    h(
      "div.row",
      {},
      reason,
      h("button", {}, "Refuse"),
      forSession && allow("button", "session", "Allow for the session"),
      allow("button.primary", "once", "Allow once"),
    ),
  );
}
