// Steps on the left, and on the right the context of the chosen call. Runs and chats both use it.

import { contextPane } from "./context.js";
import { h } from "./dom.js";
import { feed } from "./feed.js";

/** It shows the latest call until the user chooses one. `footer` goes under the steps. */
export function inspector({ path, signal, call, onChoose = () => {}, footer }) {
  const calls = [];
  const compacted = new Set(); // the agents whose context was cut down since their last call
  let chosen = /^\d+$/.test(call) ? Number(call) : undefined;
  let shown;
  const steps = feed({ path, onChoose: choose, isChat: Boolean(footer) });
  const context = contextPane({ path, calls, onChoose: choose, onFollow: () => choose() });
  const element = h(
    "div.inspector",
    {},
    h("section.left", { "aria-label": "Steps" }, steps.element, footer),
    context.element,
  );

  function choose(step) {
    chosen = step?.id;
    onChoose(chosen ?? "");
    reveal();
  }

  function draw() {
    if (element.hidden) return;
    shown = calls.find((each) => each.id === chosen) ?? calls.at(-1);
    steps.mark(shown);
    context.update(shown, chosen !== undefined);
  }

  function reveal() {
    draw();
    steps.reveal(chosen === undefined ? undefined : shown);
  }

  function update(news, isLive) {
    const isFirst = !calls.length;
    for (const step of news.steps) {
      if (step.kind === "cleared" || step.kind === "summarized") compacted.add(step.agent);
      if (step.kind === "replied") calls.push(Object.assign(step, { isCompacted: compacted.delete(step.agent) }));
    }
    context.isReplay = news.isReplay;
    steps.update(news.steps, news.drafts, isLive);
    if (news.steps.length) draw();
    if (isFirst && calls.length) reveal();
  }

  function move(event) {
    const direction = { j: 1, k: -1 }[event.key];
    const isTyping = event.target.matches("textarea, select, input:not([type=range])");
    if (!direction || isTyping || element.hidden || event.ctrlKey || event.metaKey || event.altKey) return;
    const listed = calls.filter(steps.isListed);
    const next =
      direction > 0 ? listed.find((each) => each.id > shown.id) : listed.findLast((each) => each.id < shown.id);
    if (next) choose(next);
  }

  document.addEventListener("keydown", move, { signal });
  return {
    element,
    update,
    reveal,
    get chosen() {
      return chosen;
    },
  };
}
