// The assistant's question. It is not modal, so that the steps that led to it can still be read.

import { h, show } from "./dom.js";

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
    return true;
  }

  return { element, update };
}

function form({ id, agent, title, preview, for_session: forSession }, onAnswer) {
  const answer = (scope) => onAnswer({ question: id, scope, reason: scope === "no" ? reason.value : "" });
  const allow = (selector, scope, label) => h(selector, { type: "button", onclick: () => answer(scope) }, label);
  // The focus goes here, so a key that was meant for the chat can at worst refuse.
  const reason = h("input", { autofocus: true, "aria-label": "Why not", placeholder: "Why not (optional)" });
  const refuse = (event) => {
    event.preventDefault();
    answer("no");
  };
  const isDiff = preview.startsWith("--- ");
  const lines = preview.split("\n").map((line) => h("span", { "data-mark": isDiff && line[0] }, `${line}\n`));
  return h(
    "form",
    { onsubmit: refuse, onkeydown: (event) => event.key === "Escape" && refuse(event) },
    h("h2.verbatim", { id: "question" }, `${agent} asks: ${title}`),
    h("pre.diff", { tabindex: 0 }, lines),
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
