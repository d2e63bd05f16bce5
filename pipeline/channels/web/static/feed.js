// The list of steps. Only a window of it is in the document, so a long run opens as fast as a short one.

import { h, onChange, show } from "./dom.js";
import { answer, card, draft } from "./step.js";

const PAGE = 60; // steps
const WELCOME = "The assistant reads freely, and asks before it changes a file, runs a command or uses the network.";

export function feed({ path, onChoose, isChat }) {
  const all = [];
  const openCalls = new Map(); // by agent and id
  const atWork = new Set(); // the agents from whose model a reply is due
  const cards = new Map(); // of the steps in the window
  let listed = []; // those that the filter lets through
  let [first, end] = [0, 0];
  let marked;

  const agents = h(
    "select",
    { "aria-label": "Whose steps", onchange: filter },
    h("option", { value: "" }, "All agents"),
  );
  const earlier = h(
    "button.more",
    { hidden: true, onclick: () => keepingPlace(() => draw(first - PAGE, end)) },
    "Earlier steps",
  );
  const later = h("button.more", { hidden: true, onclick: () => draw(first, end + PAGE) }, "Later steps");
  const [list, live, count] = [h("div.steps", { role: isChat && "log" }), h("div.steps"), h("span.quiet")];
  const welcome = h("p.welcome.quiet", { hidden: !isChat }, WELCOME);
  const scroller = h("div.scroll", { tabindex: 0 }, welcome, earlier, list, later, live);
  const hint = h("span.quiet.hint", {}, h("kbd", {}, "j"), h("kbd", {}, "k"), " next and previous call");
  const isListed = (step) => !agents.value || step.agent === agents.value;

  function filter() {
    listed = all.filter(isListed);
    reveal();
  }

  function draw(from, to) {
    [first, end] = [Math.max(from, 0), Math.min(to, listed.length)];
    const wanted = new Set(listed.slice(first, end));
    for (const [step, element] of cards) {
      if (wanted.has(step)) continue;
      element.remove();
      cards.delete(step);
    }
    [...wanted].forEach((step, place) => {
      if (cards.has(step)) return;
      cards.set(step, card(step, { path, onChoose, isChat }));
      list.insertBefore(cards.get(step), list.children[place] ?? null);
    });
    earlier.hidden = first === 0;
    later.hidden = end === listed.length;
    mark(marked);
  }

  function keepingPlace(change) {
    const below = scroller.scrollHeight - scroller.scrollTop;
    change();
    scroller.scrollTop = scroller.scrollHeight - below;
  }

  /** A result joins its call. Any other step is listed. */
  function take(step) {
    if (step.kind === "returned") {
      const call = openCalls.get(`${step.agent} ${step.call}`);
      if (call) answer(call, step);
    } else {
      all.push(step);
      if (isListed(step)) listed.push(step);
      for (const call of step.calls ?? []) openCalls.set(`${step.agent} ${call.id}`, call);
    }
    if (step.agent && ![...agents.options].some((each) => each.value === step.agent))
      agents.add(new Option(step.agent, step.agent));
    if (step.kind === "told" || (step.kind === "returned" && !(step.ok && step.caption === "finish")))
      atWork.add(step.agent);
    else if (step.kind === "replied" || step.kind === "returned") atWork.delete(step.agent);
    else if (["judged", "started", "ended"].includes(step.kind)) atWork.clear();
  }

  const drawLive = onChange((drafts) => show(live, Object.entries(drafts).map(draft)));

  function update(steps, drafts, isLive) {
    const isFollowing =
      end === listed.length && scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    steps.forEach(take);
    welcome.hidden = true;
    if (!isLive) atWork.clear();
    const working = { ...Object.fromEntries([...atWork].map((agent) => [agent, ""])), ...drafts };
    drawLive(isLive && !Object.keys(working).length ? { trivet: "" } : working);
    if (steps.length) {
      count.textContent = `${all.length.toLocaleString("en")} steps`;
      if (isFollowing) draw(Math.max(first, listed.length - 2 * PAGE), listed.length);
      else draw(first, Math.max(end, first + 4 * PAGE));
    }
    if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
  }

  function mark(step) {
    cards.get(marked)?.removeAttribute("aria-current");
    marked = step;
    cards.get(marked)?.setAttribute("aria-current", "true");
  }

  /** Scrolls to a step, or to the end. */
  function reveal(step) {
    if (step && !isListed(step)) {
      agents.value = "";
      listed = [...all];
    }
    const place = step ? listed.indexOf(step) : listed.length;
    if (!cards.has(step)) draw(place - PAGE, place + PAGE);
    if (step) cards.get(step).scrollIntoView({ block: "nearest" });
    else scroller.scrollTop = scroller.scrollHeight;
  }

  return {
    element: h("div.feed", {}, h("div.bar", {}, agents, count, hint), scroller),
    update,
    mark,
    reveal,
    isListed,
  };
}
