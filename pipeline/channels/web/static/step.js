// How each kind of step looks.

import { get } from "./api.js";
import { fold, h, show } from "./dom.js";
import { fields, grouped, labelled, prose, time } from "./format.js";

export function card(step, options) {
  const draw = { told, replied, commanded, summarized }[step.kind] ?? mark;
  return draw(step, { ...options, whole: (id = step.id) => get(`${options.path}/steps/${id}`) });
}

/** Gives a call its result, also on the screen if the call is there. */
export function answer(call, result) {
  call.result = result;
  call.redraw?.();
}

export function draft([agent, text]) {
  const doing = text ? "is writing" : agent === "trivet" ? "is at work in the sandbox" : "is at work";
  return h(
    "article.step.draft",
    { "data-role": agent },
    h("header", {}, h("span.who", {}, agent), h("span.quiet", {}, doing)),
    text && h("div.tail", {}, h("div.verbatim", {}, text)),
  );
}

function told(step, { isChat }) {
  const isTyped = isChat && step.sender === "user" && step.agent === "assistant";
  if (isTyped) return h("article.said.verbatim", {}, step.text);
  const label = step.sender === "user" ? "gets a task" : `hears from ${step.sender}`;
  const heading = [
    h("span.who", {}, step.agent),
    h("span.name", {}, label),
    h("span.gist", {}, step.text.slice(0, 200)),
  ];
  return h(
    "article.told",
    { "data-role": step.agent },
    fold("details", heading, () => h("pre", {}, step.text)),
  );
}

function replied(step, { whole, onChoose }) {
  const { input, output } = step.usage;
  const tokens = `${grouped(input)} in · ${grouped(output)} out`;
  const thought = [h("span.name", {}, "Reasoning"), h("span.gist", {}, step.reasoning)];
  return h(
    "article.step",
    { "data-role": step.agent },
    h(
      "header",
      { onclick: () => onChoose(step) },
      h("span.who", {}, step.agent),
      h("time.quiet", {}, time(step.at)),
      step.cutOff && h("span.bad", {}, "cut off"),
      h("button.chip", { "aria-label": `Show the context: ${tokens}` }, tokens),
    ),
    step.reasoning && fold("details.reasoning", thought, async () => h("p.verbatim", {}, (await whole()).reasoning)),
    step.text && prose(step.text),
    step.calls.map((call, place) => toolCall(call, place, whole)),
  );
}

function toolCall(call, place, whole) {
  const details = fold("details.call", [], async () => {
    const [reply, result] = await Promise.all([whole(), call.result && whole(call.result.id)]);
    return [...fields(reply.arguments[place]), result && labelled(call.result.ok ? "result" : "error", result.text)];
  });
  call.redraw = () => {
    const { caption = "", gist = "no result yet", ok } = call.result ?? {};
    details.dataset.status = { true: "pass", false: "fail" }[ok] ?? "";
    show(
      details.firstChild,
      h("code.name", {}, call.name),
      h("code.subject", {}, caption.slice(call.name.length).trim()),
      h("span.gist", {}, ok === false && h("b", {}, "Failed: "), gist),
    );
    details.refill();
  };
  call.redraw();
  return details;
}

function commanded(step) {
  return h("article.command", {}, h("p.said.verbatim", {}, step.line), h("pre", {}, step.text));
}

function summarized(step, { whole }) {
  return h(
    "article.mark",
    { "data-status": "" },
    fold("details", sentence(step), async () => h("pre", {}, (await whole()).text)),
  );
}

function mark(step) {
  return h("article.mark.verbatim", { "data-status": step.status }, sentence(step));
}

function sentence(step) {
  return step.agent ? `${step.agent}: ${step.text}` : step.text;
}
