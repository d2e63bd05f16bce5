// What the model was given for one call, block by block.

import { get } from "./api.js";
import { fold, h, show } from "./dom.js";
import { fields, grouped, labelled } from "./format.js";
import { growthChart } from "./growth.js";

const SOURCES = { trivet: "Trivet", user: "User", task: "Task", model: "Model", tool: "Tool", summary: "Summary" };
const CAVEAT =
  "Each block has its share of the provider's count, by size. " +
  "A model that takes no tool calls is sent the same conversation recast as plain text.";
const REPLAY = "In a replay nothing is sent, and the count is the recorded one. ";
const UNLOGGED =
  "This request is not in the log. A summarizer is given a shortened transcript of the steps that its summary replaces.";

export function contextPane({ path, calls, onChoose, onFollow }) {
  const heading = h("h2", {}, "Context");
  const follow = h("button.plain", { hidden: true, onclick: onFollow }, "Go to the latest");
  const asJson = h("input", { type: "checkbox", onchange: draw });
  const chart = growthChart(onChoose);
  // Once the user reads in a context, a newer one must not take its place.
  const stay = (event) => follow.hidden && event.target.closest(".block") && onChoose(loaded);
  const body = h(
    "div.blocks",
    { onclick: stay },
    h("p.quiet", {}, "What the model is given for each call will be shown here."),
  );
  const element = h(
    "section.right",
    { "aria-label": "Context" },
    h("div.bar", {}, heading, follow, h("label.quiet", {}, asJson, "JSON")),
    h("div.scroll", { tabindex: 0 }, chart.element, body),
  );
  const pane = { element, update, isReplay: false };
  let wanted, loaded, blocks;
  let isLoading = false;

  function update(call, isChosen) {
    if (!call) return;
    const own = calls.filter((each) => each.agent === call.agent);
    const who = h("b.who", { "data-role": call.agent }, call.agent);
    show(
      heading,
      "Context of ",
      who,
      h("span", {}, ` call ${grouped(own.indexOf(call) + 1)} of ${grouped(own.length)}`),
    );
    follow.hidden = !isChosen;
    chart.update(own, call);
    wanted = call;
    if (!isLoading) load();
  }

  /** One request at a time, however fast the user moves through the calls. */
  async function load() {
    isLoading = true;
    try {
      while (loaded !== wanted) {
        const call = wanted;
        body.ariaBusy = "true";
        blocks = await get(`${path}/steps/${call.id}/context`);
        loaded = call;
        draw();
      }
      body.ariaBusy = "false";
    } finally {
      isLoading = false;
    }
  }

  function draw() {
    if (!blocks) return;
    if (!blocks.length) return show(body, h("p.quiet", {}, UNLOGGED));
    const view = asJson.checked
      ? h("pre.json", {}, JSON.stringify(request(blocks), null, 2))
      : [shares(blocks), ...blocks.map(block)];
    show(body, view, h("p.quiet.caveat", {}, pane.isReplay && REPLAY, CAVEAT));
    if (!asJson.checked && blocks.length <= 12) [...body.querySelectorAll(".block")].at(-1).open = true;
  }

  return pane;
}

function request(blocks) {
  return { messages: blocks.flatMap((each) => each.message ?? []), tools: blocks.flatMap((each) => each.tools ?? []) };
}

function shares(blocks) {
  const totals = new Map();
  for (const { source, tokens } of blocks) totals.set(source, (totals.get(source) ?? 0) + tokens);
  const parts = [...totals].map(([source, tokens]) => {
    const part = h("span", { "data-source": source });
    part.style.flexGrow = tokens;
    return part;
  });
  const legend = [...totals].map(([source, tokens]) =>
    h("span", { "data-source": source }, `${SOURCES[source] ?? source} ${grouped(tokens)}`),
  );
  return h("div.shares", {}, h("div.stack", {}, parts), h("div.legend", {}, legend));
}

function block({ source, title, tokens, message, tools }) {
  const heading = [
    h("span.who", {}, SOURCES[source] ?? source),
    title && h("span.subject", {}, title),
    h("span.gist", {}, tools ? tools.map((tool) => tool.name).join(", ") : message.content?.slice(0, 200)),
    h("span.number.quiet", {}, grouped(tokens)),
  ];
  const details = fold("details.block", heading, () => (tools ? tools.map(schema) : contents(message)));
  details.dataset.source = source;
  return details;
}

function schema(tool) {
  return labelled(tool.name, `${tool.description}\n${JSON.stringify(tool.parameters)}`);
}

function contents(message) {
  return [
    message.reasoning_content && labelled("reasoning", message.reasoning_content),
    message.content && h("pre", {}, message.content),
    ...(message.tool_calls ?? []).flatMap((call) => [
      h("code.name", {}, call.function.name),
      ...fields(call.function.arguments),
    ]),
  ];
}
