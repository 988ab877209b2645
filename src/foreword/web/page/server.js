// Requests to the server, and what happens while it is slow or unreachable.

import { byId } from "./shared.js";

const SLOW_MS = 3000;
const TIMEOUT_MS = 15_000;
const RETRY_MS = 1000;
const POLL_MS = 2000;

/** `watch` finds out when the server is back. */
export class Outage extends Error {
  constructor() {
    super("the server gave no answer");
  }
}

const slow = new Set();
let offline = false;
let unauthorized = false; // as after a restart, which makes a new token
let errorMessage = "";
let retry = null;
let onModels = null;
let run = null; // the server's mark of its start, as of the last list of models

const runOf = (response) => response.headers.get("Foreword-Run");

function showState() {
  const waiting = slow.size ? "The server is slow to answer…" : errorMessage;
  const outage = unauthorized
    ? "The server needs its token. Open the link that foreword serve printed."
    : "The server does not answer. Is foreword serve running? Trying again…";
  const state = offline ? outage : waiting;
  if (byId("problem").textContent !== state) byId("problem").textContent = state;
}

/** Show an error that no view has a place for, until the next response. */
export function showError(message) {
  errorMessage = message;
  showState();
}

/** Call the API. A 4xx error is thrown with the server's message, and no response as an `Outage`. */
export async function callApi(route, body, { timeoutScale = 1 } = {}) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const request = new AbortController();
  const notice = setTimeout(() => slow.add(request) && showState(), SLOW_MS * timeoutScale);
  const limit = setTimeout(() => request.abort(), TIMEOUT_MS * timeoutScale);
  try {
    const response = await fetch(`api/${route}`, { ...post, signal: request.signal });
    const answer = await response.json();
    unauthorized = response.status === 401;
    if (unauthorized) throw new Outage();
    if (response.status === 404 || response.status >= 500) throw new Outage(); // it may be back with other models
    if (!response.ok) throw Object.assign(new Error(answer.detail), { name: "ApiError" });
    errorMessage = "";
    if (route === "models") run = runOf(response);
    else if (runOf(response) !== run) reconnect();
    return answer;
  } catch (error) {
    if (error.name === "ApiError") throw error;
    offline = true;
    retry ??= setTimeout(reconnect, RETRY_MS);
    throw new Outage();
  } finally {
    clearTimeout(notice);
    clearTimeout(limit);
    slow.delete(request);
    showState();
  }
}

async function reconnect() {
  const models = await callApi("models", null, { timeoutScale: 0.3 }).catch(() => null);
  clearTimeout(retry);
  retry = models ? null : setTimeout(reconnect, RETRY_MS);
  offline = !models;
  showState();
  if (models) onModels(models, run);
}

/** A restart may fall between two requests, so an idle page asks too. An outage waits to be shown until it matters. */
async function lookForRestart() {
  const response = document.hidden || offline ? null : await fetch("api/models").catch(() => null);
  if (response?.ok && runOf(response) !== run) reconnect();
  setTimeout(lookForRestart, POLL_MS);
}

/** Call `listener` with the server's models and its run: now, after each outage or restart, and when the user comes back to the page. */
export function watch(listener) {
  onModels = listener;
  addEventListener("focus", reconnect);
  setTimeout(lookForRestart, POLL_MS);
  reconnect();
}
