// How one agent's context grows from call to call, and where it was compacted.

import { h, show, svg } from "./dom.js";
import { grouped } from "./format.js";

const FEWEST_SLOTS = 12;
const MOST_BARS = 120; // past this, the chart shows the calls around the chosen one, and the slider reaches the rest

export function growthChart(onChoose) {
  let calls = [];
  const [total, change, chart] = [h("strong"), h("span.quiet"), svg("svg", { "aria-hidden": "true" })];
  const slider = h("input", {
    type: "range",
    min: 1,
    "aria-label": "Call",
    oninput: () => onChoose(calls[slider.value - 1]),
  });
  const element = h("div.growth", { hidden: true }, h("p", {}, total, change), chart, slider);

  function update(own, chosen) {
    calls = own;
    const place = calls.indexOf(chosen);
    const first = Math.max(Math.min(place - MOST_BARS / 2, calls.length - MOST_BARS), 0);
    const near = calls.slice(first, first + MOST_BARS);
    const slot = 100 / Math.max(near.length, FEWEST_SLOTS);
    const highest = Math.max(...near.map((call) => call.usage.input), 1);
    show(
      chart,
      near.map((call, index) => bar(call, call === chosen, index * slot, slot, highest)),
    );
    total.textContent = `${grouped(chosen.usage.input)} tokens`;
    change.textContent = difference(chosen, calls[place - 1]);
    Object.assign(slider, { max: calls.length, value: place + 1, hidden: calls.length <= FEWEST_SLOTS });
    element.dataset.role = chosen.agent;
    element.hidden = false;
  }

  function bar(call, isChosen, x, slot, highest) {
    const height = Math.max((100 * call.usage.input) / highest, 2);
    const shape = {
      x: `${x}%`,
      y: `${100 - height}%`,
      width: `${0.84 * slot}%`,
      height: `${height}%`,
      rx: slot > 2 ? 3 : 1,
    };
    const classes = [isChosen && "chosen", call.isCompacted && "compacted"].filter(Boolean).join(" ");
    const title = svg(
      "title",
      {},
      `${grouped(call.usage.input)} tokens${call.isCompacted ? ", after compaction" : ""}`,
    );
    return svg("rect", { ...shape, class: classes, onclick: () => onChoose(call) }, title);
  }

  return { element, update };
}

function difference(call, before) {
  if (!before) return "in its first call";
  const growth = call.usage.input - before.usage.input;
  return `${grouped(Math.abs(growth))} ${growth < 0 ? "fewer" : "more"} than in the call before${call.isCompacted ? ", after compaction" : ""}`;
}
