// Shows the view that the address names: #/, #/runs/ID, #/runs/ID/steps/N, #/sessions or #/sessions/ID.

import { adoptToken } from "./api.js";
import { chatView } from "./chat.js";
import { show } from "./dom.js";
import { runView } from "./run.js";
import { sidebar } from "./sidebar.js";
import { startView } from "./start.js";
import { report } from "./trouble.js";

const main = document.querySelector("main");
let leaving = new AbortController();

function route() {
  adoptToken();
  leaving.abort();
  leaving = new AbortController();
  const [, kind, id, ...rest] = location.hash.split("/").map(encodeURIComponent);
  const view = { runs: id && runView, sessions: chatView }[kind] || startView;
  document.title = "Trivet";
  show(main, view({ id, rest, signal: leaving.signal, onStatus: refreshLists }));
  (main.querySelector("textarea") ?? main).focus();
  refreshLists();
}

function switchTheme() {
  const current =
    localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem("theme", current === "dark" ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
}

adoptToken();
applyTheme();
const refreshLists = sidebar(document.getElementById("lists"));
document.getElementById("theme").addEventListener("click", switchTheme);
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  report(event.reason);
});
addEventListener("hashchange", route);
route();
