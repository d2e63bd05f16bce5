// Numbers, times and models' text, for reading.

import { h } from "./dom.js";

export const grouped = new Intl.NumberFormat("en").format;
const dated = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
const timed = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hour12: false });

export const date = (seconds) => dated.format(1000 * seconds);
export const time = (seconds) => timed.format(1000 * seconds);

/** Code and bold are set off. There are no links or images, so a reply cannot make the browser ask for anything. */
export function prose(text) {
  const pieces = text.split(/^```.*\n([^]*?)^```[ \t]*$\n?|`([^`\n]+)`|\*\*([^*\n]+)\*\*/m);
  const tags = [null, "pre", "code", "strong"];
  return h(
    "div.prose.verbatim",
    {},
    pieces.map((piece, place) => (piece && place % 4 ? h(tags[place % 4], {}, piece) : piece)),
  );
}

/** A call's arguments, one by one, so that a file reads as a file and not as one JSON string. */
export function fields(json) {
  try {
    return flattened(JSON.parse(json), "").map(([name, text]) => labelled(name, text));
  } catch {
    return [labelled("arguments", json)];
  }
}

function flattened(value, name) {
  if (typeof value === "string") return [[name, value]];
  if (value === null || typeof value !== "object") return [[name, JSON.stringify(value)]];
  if (Array.isArray(value) && value.every((each) => typeof each === "string")) return [[name, value.join("\n")]];
  return Object.entries(value).flatMap(([key, each]) => flattened(each, name ? `${name}.${key}` : key));
}

export function labelled(label, text) {
  return h("div.field", {}, h("span.quiet", {}, label), h("pre", {}, text));
}
