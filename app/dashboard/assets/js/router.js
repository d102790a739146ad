// Shows the view that the URL's fragment names. A view is `async ({ id, query, signal }) => children`.

import { fill } from "./dom.js";
import { link, pageHeader } from "./parts/layout.js";
import { caution, empty, failure, loading } from "./parts/states.js";
import { currentUrl } from "./urls.js";

const HOME = "try";
const SECTIONS = { optimize: "model" }; // of the views that have no tab of their own
const main = document.querySelector("main");

export function startRouter(views) {
  let visit;

  async function show({ moveFocus }) {
    visit?.abort();
    const { signal } = (visit = new AbortController());
    const { path, query } = currentUrl();
    const parts = (path || HOME).split("/");
    markSection(SECTIONS[parts[0]] ?? parts[0]);
    fill(main, loading("Loading…"));
    let content;
    try {
      const { view, id } = find(views, parts);
      content = await view({ id, query, signal });
    } catch (error) {
      if (signal.aborted) return;
      const title = error.status === 404 ? "Not found" : "This view could not be shown";
      content = [pageHeader(title), failure(error, () => show({ moveFocus: true }))];
    }
    if (signal.aborted) return;
    fill(main, leftOut(query), content);
    const heading = main.querySelector("h1");
    document.title = `${heading.textContent} · gemmtune`;
    if (moveFocus) {
      scrollTo(0, history.state?.top ?? 0);
      heading.focus({ preventScroll: true });
    }
  }

  document.getElementById("skip").addEventListener("click", () => main.focus());
  // So that Back returns to the row whose link was followed.
  main.addEventListener("click", ({ target }) => target.closest("a") && history.replaceState({ top: scrollY }, ""));
  addEventListener("hashchange", () => show({ moveFocus: true }));
  show({ moveFocus: false });
}

function find(views, parts) {
  for (const [pattern, view] of Object.entries(views)) {
    const wanted = pattern.split("/");
    const fits = (part, index) => (part === ":id" ? /^\w+$/.test(parts[index]) : part === parts[index]);
    if (wanted.length === parts.length && wanted.every(fits)) return { view, id: parts[wanted.indexOf(":id")] };
  }
  return { view: () => [pageHeader("Not found"), empty("No view has this address.", link(HOME, "Try a shape"))] };
}

/** A view keeps what it understood in the URL, so whatever has gone from there was not used. */
function leftOut(asked) {
  const kept = currentUrl().query;
  const lost = Object.entries(asked).filter(([name, value]) => value && !Object.hasOwn(kept, name));
  const settings = lost.map(([name, value]) => `${name}=${value}`).join(", ");
  return (
    settings !== "" && caution(`This view cannot use these settings of the address, and left them out: ${settings}`)
  );
}

function markSection(section) {
  for (const tab of document.querySelectorAll(".top nav a")) {
    tab.ariaCurrent = tab.hash === `#/${section}` ? "page" : null;
  }
}
