// Calls to the service's public API.

import { sentence } from "./format.js";
import { limitInWords } from "./limits.js";
import { askForToken, storedToken } from "./token.js";
import { withQuery } from "./urls.js";

const RECONNECT_MS = 1000;
const LARGEST_PAGE = 1000;

/** A problem document. Status 0 means that no reply came. */
export class ApiError extends Error {
  constructor({ status, detail, errors = [], missing = [], limit }) {
    const words = limit && limitInWords(limit);
    super(words ? sentence(words) : detail);
    Object.assign(this, {
      status,
      missing,
      errors: errors.map((fault) => ({ ...fault, message: words ?? fault.message })),
    });
  }
}

export async function request(path, { query, signal, ...options } = {}) {
  for (;;) {
    const token = storedToken();
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const reply = await fetch(withQuery(path, query), { ...options, headers, signal }).catch((error) => {
      throw signal?.aborted ? error : new ApiError({ status: 0, detail: "The service did not answer." });
    });
    if (reply.ok) return reply;
    if (reply.status === 401 && (storedToken() !== token || (await askForToken()))) continue;
    const problem = await reply.json().catch(() => ({}));
    throw new ApiError({
      detail: `The reply was ${reply.status} ${reply.statusText}.`,
      ...problem,
      status: reply.status,
    });
  }
}

export const get = async (path, query, signal) => (await request(path, { query, signal })).json();

export const post = async (path, body, signal) =>
  (await request(path, { method: "POST", body: JSON.stringify(body), signal })).json();

export async function getAll(path, query, signal) {
  const items = [];
  for (;;) {
    const page = await get(path, { ...query, limit: LARGEST_PAGE, offset: items.length }, signal);
    items.push(...page.items);
    if (page.items.length < LARGEST_PAGE) return items;
  }
}

export const hasEnded = (job) => job.state !== "queued" && job.state !== "running";

/** Yields the job whenever it changes, until it has ended; and null each time that the connection is lost. */
export async function* follow(id, signal) {
  for (;;) {
    try {
      for await (const job of events(await request(`v1/jobs/${id}/events`, { signal }))) {
        yield job;
        if (hasEnded(job)) return;
      }
    } catch (error) {
      if (signal.aborted || (error.status >= 400 && error.status < 500)) throw error;
    }
    yield null;
    await new Promise((resume) => setTimeout(resume, RECONNECT_MS));
  }
}

// EventSource cannot send the token.
async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const messages = (rest + chunk.value).split("\n\n");
    rest = messages.pop();
    for (const message of messages) if (message.startsWith("data: ")) yield JSON.parse(message.slice(6));
  }
}

/** `work(signal)`, such that each call aborts the one before: a slow reply never replaces a newer one. */
export function latestOnly(viewSignal, work) {
  let controller;
  return async (...values) => {
    controller?.abort();
    controller = new AbortController();
    const signal = AbortSignal.any([viewSignal, controller.signal]);
    try {
      if (!signal.aborted) await work(signal, ...values);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  };
}
