// A browser drops a click whose element is redrawn or moved before the button is up again.

const longestClick = 2000;
const interval = 20;

/** Waits until no click is under way. A reply of the server is drawn only then. */
export async function clickEnded() {
  for (let waited = 0; waited < longestClick && document.querySelector(":is(a, button, label, summary, .row):active"); waited += interval) {
    await new Promise((resolve) => setTimeout(resolve, interval));
  }
}
