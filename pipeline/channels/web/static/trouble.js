// The one line at the foot of the page that says what went wrong.

import { Refusal } from "./api.js";

const SHOWN_FOR = 8000;
const line = document.getElementById("trouble");
let owner;

/** It stays until `source` withdraws it, or for a few seconds if there is no source. */
export function report(error, source) {
  if (!(error instanceof Refusal)) console.error(error);
  if (line.textContent !== error.message) line.textContent = error.message;
  line.hidden = false;
  owner = source ?? error;
  if (!source) setTimeout(withdraw, SHOWN_FOR, error);
}

export function withdraw(source) {
  if (owner === source) line.hidden = true;
}
