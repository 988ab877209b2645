// Show the view that the address names, and start each when it is first shown.

import { startMap } from "./map.js";
import { startPlay } from "./play.js";
import { ask, byId } from "./shared.js";
import { startWrite } from "./write.js";

addEventListener("unhandledrejection", (event) => (byId("problem").textContent = event.reason.message));

const views = new Map([["write", startWrite], ["play", startPlay], ["map", startMap]]);
const started = new Set();

function show(models) {
  const name = views.has(location.hash.slice(1)) ? location.hash.slice(1) : "write";
  for (const section of document.querySelectorAll("section")) section.hidden = section.dataset.view !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  byId("problem").textContent = "";
  if (!started.has(name)) {
    started.add(name);
    views.get(name)(models);
  }
}

ask("models").then((models) => {
  addEventListener("hashchange", () => show(models));
  show(models);
});
