// The lists of runs and chats.

import { get } from "./api.js";
import { h, onChange, show } from "./dom.js";
import { date } from "./format.js";
import { poll } from "./poll.js";

/** Returns a function that brings both up to date. */
export function sidebar(parent) {
  // Listing chats reads their whole logs, so it is done less often.
  const lists = [list(parent, "Runs", "runs", 12, 2000), list(parent, "Chats", "sessions", 6, 20000)];
  return () => lists.forEach((refresh) => refresh());
}

function list(parent, heading, kind, count, pause) {
  const entries = h("div");
  const more = h("button.plain", { hidden: true, onclick: showMore }, "Show more");
  parent.append(h("h2", {}, heading), entries, more);

  const draw = onChange(({ found, current }) => {
    const focused = entries.querySelector(":focus")?.hash;
    show(entries, found.length ? found.map((each) => entry(kind, each, current)) : h("p.quiet", {}, "None yet"));
    [...entries.children].find((link) => focused && link.hash === focused)?.focus();
  });
  const refresh = poll(new AbortController().signal, async () => {
    const found = await get(`${kind}/latest/${count + 1}`);
    more.hidden = found.length <= count;
    draw({ found: found.slice(0, count), current: location.hash.split("/")[2] });
    return pause;
  });

  function showMore() {
    count *= 4;
    refresh();
  }
  return refresh;
}

function entry(kind, { id, title, status, at }, current) {
  return h(
    "a.entry",
    { href: `#/${kind}/${id}`, title, "data-status": status, "aria-current": id === current && "page" },
    h("span", {}, title),
    h("small", {}, h("b", {}, status), ` · ${date(at)}`),
  );
}
