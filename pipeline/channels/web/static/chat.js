// A chat with the assistant. Without an id it is a new one, which begins with its first line.

import { get, post } from "./api.js";
import { approvalDialog } from "./approval.js";
import { h, onChange, setStatus, show } from "./dom.js";
import { inspector } from "./inspector.js";
import { poll } from "./poll.js";

export function chatView({ id, signal, onStatus }) {
  const path = id ? `sessions/${id}` : "sessions";
  const act = (verb, body) => post(`${path}/${verb}`, body).then(() => hurry());
  const [about, status] = [h("p.quiet"), h("span.status", { role: "status", hidden: !id })];
  const close = h(
    "button",
    { hidden: true, title: "Frees its container. A new message opens it again.", onclick: () => act("close") },
    "Close",
  );
  const stop = h("button", { type: "button", hidden: true, onclick: () => act("stop") }, "Stop");
  const send = h("button.primary", {}, "Send");
  const [waiting, hints] = [h("p.said.verbatim", { hidden: true }), h("div.hints")];
  const line = h(
    "textarea",
    {
      rows: 2,
      "aria-label": "Message",
      placeholder: "Ask for something, or type /plan or /help",
      oninput: remember,
      onkeydown: sendOnEnter,
    },
    sessionStorage.getItem(path),
  );
  const form = h("form.row", { onsubmit: submit }, line, stop, send);
  const approval = approvalDialog(
    (decision) => act("answer", decision),
    () => line.focus(),
  );
  const steps = inspector({ path, signal, footer: h("div.composer", {}, waiting, approval.element, hints, form) });

  let commands = {};
  let next = 0;
  const announce = onChange(onStatus);
  const hurry = id ? poll(signal, listen) : null;
  if (!id) get("setup").then((setup) => show(about, [`In ${setup.folder}.`, ...setup.notes].join(" ")));

  async function listen() {
    const news = await get(`${path}/from/${next}`);
    if (signal.aborted) return 0;
    const isBusy = news.status === "working" || news.status === "asking";
    ({ next, commands } = news);
    steps.update(news, news.status === "working");
    if (!about.textContent) about.textContent = `In ${news.folder}`;
    setStatus(status, news.status);
    announce([news.status, news.steps.some((step) => step.sender === "user")]);
    Object.assign(waiting, { textContent: news.waiting, hidden: !news.waiting });
    [stop.hidden, send.hidden, close.hidden] = [!isBusy, isBusy, news.status === "closed"];
    if (approval.update(news.question)) steps.reveal();
    document.title = `Chat: ${news.status} · Trivet`;
    return isBusy ? 120 : 1000;
  }

  function remember() {
    sessionStorage.setItem(path, line.value);
    const fitting = Object.entries(commands).filter(([name]) => line.value && `/${name}`.startsWith(line.value));
    show(
      hints,
      fitting.map(([name, help]) => h("p", {}, h("code", {}, `/${name}`), h("span.quiet", {}, help))),
    );
  }

  function sendOnEnter(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  }

  async function submit(event) {
    event.preventDefault();
    if (!line.value.trim() || line.readOnly) return;
    line.readOnly = true;
    try {
      const session = await post(path, { message: line.value });
      line.value = "";
      remember();
      steps.reveal();
      if (id) hurry();
      else location.hash = `#/sessions/${session.id}`;
    } finally {
      line.readOnly = false;
    }
  }

  return [
    h("header", {}, h("div.title", {}, h("div.row", {}, h("h1", {}, "Chat"), status), about), close),
    steps.element,
  ];
}
