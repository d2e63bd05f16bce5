// Asks again and again. After an outage the next answer brings all that was missed, so there is nothing to reconnect.

import { report, withdraw } from "./trouble.js";

const AFTER_TROUBLE = 1000;

/** Runs `step`, which returns the milliseconds to wait, until `signal` aborts. Returns a function that ends a wait. */
export function poll(signal, step) {
  let wake;
  let isHurried = false;
  const hurry = () => {
    isHurried = true;
    wake?.();
  };
  document.addEventListener("visibilitychange", hurry, { signal });
  (async () => {
    while (!signal.aborted) {
      let pause = AFTER_TROUBLE;
      isHurried = false;
      try {
        pause = await step();
        withdraw(step);
      } catch (error) {
        report(error, step);
      }
      if (isHurried) continue;
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, document.hidden ? 10 * pause : pause);
      });
    }
    withdraw(step);
  })();
  return hurry;
}
