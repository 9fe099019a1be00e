// What the page says while it shows an estimate, and how the analysed run takes its place.

import { element } from "#dom.js";
import { analysisProgress } from "#timeline/served.js";

const POLL_MS = 400;
const ESTIMATE =
  "The totals are exact, but the timeline is estimated from a few calls of each rank, and waits are not known yet.";

export function previewNotice() {
  const state = element("strong", {}, "Analysing the run.");
  const follow = async () => {
    const { done, ready, error } = await analysisProgress().catch(({ message }) => ({
      done: 0,
      ready: false,
      error: message,
    }));
    if (ready) return location.reload();
    state.textContent = error
      ? `The analysis has stopped: ${error}`
      : `Analysing the run: ${Math.floor(100 * done)}%.`;
    if (!error) setTimeout(follow, POLL_MS);
  };
  setTimeout(follow, POLL_MS);
  return element("p", { class: "remark preview" }, state, ` ${ESTIMATE}`);
}
