// The run at a glance. The server draws it, with the template that also makes the saved report.

import { get } from "./api.js";
import { h } from "./dom.js";

// The page's only markup from a string, and the only policy that its CSP admits. The template escapes all text.
const policy = { createHTML: (html) => html };
const trusted = globalThis.trustedTypes?.createPolicy("summary", policy) ?? policy;

export function overview(path) {
  const summary = h("div.summary");
  let shown = new Map();

  /** Sections that are as they were stay in place, with whatever the user has unfolded or selected in them. */
  async function refresh() {
    const template = h("template");
    template.innerHTML = trusted.createHTML(await get(`${path}/summary`));
    const sections = [...template.content.children].map((fresh) => [
      fresh.outerHTML,
      shown.get(fresh.outerHTML) ?? fresh,
    ]);
    const kept = new Map(sections);
    for (const [html, section] of shown) if (!kept.has(html)) section.remove();
    sections.forEach(([, section], place) => {
      if (summary.children[place] !== section) summary.insertBefore(section, summary.children[place] ?? null);
    });
    shown = kept;
  }

  return { element: h("div.scroll", { tabindex: 0, role: "region", "aria-label": "Overview" }, summary), refresh };
}
