// A view's URL is `#/path?query`, so the service has only one page to serve, under any prefix.

export function currentUrl() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const given = new URLSearchParams(query);
  const joined = [...given.keys()].map((name) => [name, given.getAll(name).join()]); // a repeated name loses nothing
  return { path: path.replace(/\/$/, ""), query: Object.fromEntries(joined) };
}

/** A list becomes a name that is repeated. */
export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null)).toString();
  return text ? `${path}?${text}` : path;
}

export const withoutBlanks = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value != null && value !== "" && value !== false));

export const href = (path, query = {}) => withQuery(`#/${path}`, withoutBlanks(query));

export function go(path, query) {
  location.hash = href(path, query);
}

/** Keeps the URL in step with a view that changes in place. */
export function remember(path, query) {
  history.replaceState(history.state, "", href(path, query));
}
