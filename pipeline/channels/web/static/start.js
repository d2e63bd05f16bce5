// The form that starts a run, and the recorded demos.

import { get, post } from "./api.js";
import { h, show } from "./dom.js";

const DRAFT = "description"; // kept for the tab's life, so that a look at another run loses nothing

export function startView() {
  const demos = h("section.demos", { hidden: true });
  const notes = h("p.quiet");
  const problem = h("p.bad", { role: "alert" });
  const description = h(
    "textarea",
    {
      required: true,
      rows: 8,
      "aria-label": "Description",
      placeholder: "A command that converts between temperature scales. `100 C F` prints 212…",
      oninput: () => sessionStorage.setItem(DRAFT, description.value),
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
    },
    sessionStorage.getItem(DRAFT),
  );
  const model = h("input", { spellcheck: "false" });
  const iterations = h("input", { type: "number", min: 1 });
  const threshold = h("input", { type: "number", min: 0, max: 100, step: "any" });
  const button = h("button.primary", {}, "Start the run");
  const form = h(
    "form.card",
    { onsubmit: submit },
    description,
    h(
      "div.row",
      {},
      h("label.wide", {}, "Model", model),
      h("label", {}, "Iterations", iterations),
      h("label", {}, "Threshold, %", threshold),
      button,
    ),
    problem,
    notes,
  );

  async function submit(event) {
    event.preventDefault();
    if (button.disabled) return;
    const number = (input) => (input.value === "" ? null : input.valueAsNumber);
    const order = {
      description: description.value,
      model: model.value,
      max_iterations: number(iterations),
      pass_threshold: number(threshold),
    };
    try {
      await launch(button, "runs", order);
      sessionStorage.removeItem(DRAFT);
    } catch (error) {
      problem.textContent = error.message;
    }
  }

  get("setup").then((setup) => {
    model.placeholder = setup.model;
    iterations.placeholder = setup.rules.max_iterations;
    threshold.placeholder = setup.rules.pass_threshold;
    notes.textContent = [...setup.notes, `A run stops once it has spent $${setup.rules.budget_usd}.`].join(" ");
    const cards = Object.entries(setup.demos).map(demo);
    demos.hidden = !cards.length;
    show(
      demos,
      h(
        "h2",
        {},
        "Watch a demo",
        h("span", {}, " The replies are recorded, so no key is needed. The rest happens for real."),
      ),
      cards,
    );
  });

  return h(
    "div.start",
    {},
    h("h1", {}, "What shall we build?"),
    h(
      "p.quiet",
      {},
      "An architect writes the spec. An engineer and a tester work from it at once. A gate with no model in it decides.",
    ),
    demos,
    form,
  );
}

function demo([name, description]) {
  const onclick = (event) => launch(event.currentTarget, `demos/${name}`);
  return h("button.card", { onclick }, h("strong", {}, name), h("span.quiet", {}, description.split(/(?<=\.)\s/)[0]));
}

async function launch(button, path, order) {
  button.disabled = true;
  try {
    location.hash = `#/runs/${(await post(path, order)).id}/steps`;
  } finally {
    button.disabled = false;
  }
}
