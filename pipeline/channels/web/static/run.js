// One run: its heading, its overview and its steps.

import { download, get, post } from "./api.js";
import { h, onChange, setStatus } from "./dom.js";
import { inspector } from "./inspector.js";
import { overview } from "./overview.js";
import { poll } from "./poll.js";

export function runView({ id, rest: [tab, call], signal, onStatus }) {
  const path = `runs/${id}`;
  const [name, about, status] = [h("h1", {}, "Run"), h("p.quiet"), h("span.status", { role: "status" })];
  const stop = h("button", { hidden: true, onclick: () => post(`${path}/stop`) }, "Stop");
  const project = h("button.primary", { hidden: true, onclick: () => download(`${path}/project`) }, "Download project");
  const report = h("button", { onclick: () => download(`${path}/report`) }, "Save report");

  const glance = overview(path);
  const steps = inspector({ path, signal, call, onChoose: (step) => remember(`/steps/${step}`) });
  const panels = { Overview: glance.element, Steps: steps.element };
  const tabs = Object.keys(panels).map((label) => h("button", { onclick: () => open(label) }, label));
  const remember = (suffix) => history.replaceState(null, "", `#/${path}${suffix}`);

  let next = 0;
  let isRunning = false;
  let drawn; // the version of the run that the overview shows
  const announce = onChange(onStatus);
  poll(signal, async () => {
    const news = await get(`${path}/from/${next}`);
    if (signal.aborted) return 0;
    next = news.next;
    isRunning = news.status === "running";
    steps.update(news, isRunning);
    const named = news.steps.findLast((step) => step.name);
    if (named) name.textContent = named.name;
    if (about.textContent !== news.title) about.textContent = news.title;
    document.title = `${name.textContent}: ${news.status} · Trivet`;
    setStatus(status, news.status);
    announce([news.status, news.title]);
    stop.hidden = !isRunning;
    project.hidden = !news.hasProject;
    if (!isRunning || !drawn) redraw();
    return isRunning ? 250 : 2000; // a run that has ended may be resumed
  });

  const redraw = poll(signal, async () => {
    const version = isRunning ? Date.now() : next;
    if (next && !glance.element.hidden && version !== drawn) {
      await glance.refresh();
      drawn = version;
    }
    return 1000;
  });

  function open(label) {
    tabs.forEach((each) => each.setAttribute("aria-pressed", each.textContent === label));
    for (const [each, panel] of Object.entries(panels)) panel.hidden = each !== label;
    remember(label === "Steps" ? `/steps${steps.chosen === undefined ? "" : `/${steps.chosen}`}` : "");
    steps.reveal();
    redraw();
  }

  open(tab === "steps" ? "Steps" : "Overview");
  return [
    h(
      "header",
      {},
      h("div.title", {}, h("div.row", {}, name, status), about),
      h("div.tabs", {}, tabs),
      stop,
      report,
      project,
    ),
    ...Object.values(panels),
  ];
}
