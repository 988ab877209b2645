// Show the view that the address names. A view's `show` may be called at any time, and fetches what it lacks.

import { showMap } from "./map.js";
import { showPlay } from "./play.js";
import { Outage, showError, watch } from "./server.js";
import { showWrite } from "./write.js";

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (!(event.reason instanceof Outage)) showError(event.reason.message);
});

// The link's token is in a cookie by now, and should not stay on the screen or in the history.
if (location.search) history.replaceState(null, "", location.pathname + location.hash);

const views = new Map([["write", showWrite], ["play", showPlay], ["map", showMap]]);
let models = null; // the same array until the server restarts, since a model of the same name may then be another
let modelsRun = null;

const current = () => (views.has(location.hash.slice(1)) ? location.hash.slice(1) : "write");

function open() {
  const name = current();
  for (const section of document.querySelectorAll("section")) section.hidden = section.dataset.view !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.querySelector("section:not([hidden]) :is(#text, #guess)")?.focus();
  showError("");
  if (models) views.get(name)(models);
}

addEventListener("hashchange", open);
open();
watch((served, run) => {
  if (!models || run !== modelsRun) [models, modelsRun] = [served, run];
  views.get(current())(models);
});
