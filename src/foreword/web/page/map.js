// The map of word vectors, and the neighbours of any word.

import { callApi, Outage } from "./server.js";
import { byId, coalesced, showBars } from "./shared.js";

const COLOURS = 6;
const chart = byId("chart");
const chosen = byId("mapped");
const searchBox = byId("word");
const narrow = matchMedia("(width < 40rem), (height < 30rem)");

let shownModels = null;
let drawn = null; // the request that the map answers
let query = "";
let places = new Map();

export function showMap(models) {
  if (models !== shownModels) {
    shownModels = models;
    drawn = null;
    const names = models.filter((model) => model.has_vectors).map(({ name }) => name);
    chosen.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen.value)));
    chosen.hidden = names.length < 2;
    byId("atlas").hidden = !names.length;
    byId("no-vectors").hidden = names.length > 0;
  }
  draw();
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(chart.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const draw = coalesced(async () => {
  if (!byId("atlas").offsetParent) return;
  const request = { model: chosen.value, narrow: narrow.matches };
  if (JSON.stringify(request) !== drawn) {
    drawn = null;
    chart.replaceChildren();
    Object.assign(byId("drawing"), { hidden: false, textContent: "Drawing the map…" });
    try {
      show(await callApi("map", request, { timeoutScale: 8 }));
      drawn = JSON.stringify(request);
    } catch (error) {
      byId("drawing").textContent = error instanceof Outage ? "Waiting for the server…" : error.message;
    }
  }
  if (query) find();
});

function show(map) {
  places = new Map();
  for (const { word, label, x, y, group } of map.places) {
    const node = shape("text", { x, y, class: `group-${group % COLOURS}` }, label);
    node.onclick = () => pick(word);
    places.set(word, { x, y, node });
  }
  chart.setAttribute("viewBox", `0 0 ${map.width} ${map.height}`);
  chart.style.setProperty("--width", `${map.width}px`);
  chart.style.setProperty("--height", `${map.height}px`);
  chart.replaceChildren(shape("g", {}), ...[...places.values()].map(({ node }) => node));
  byId("drawing").hidden = true;
  byId("space-mark").hidden = !map.space_mark;
  byId("space-mark").querySelector("b").textContent = map.space_mark;
}

function pick(word) {
  searchBox.value = query = word;
  find();
}

const find = coalesced(async () => {
  const typed = query;
  const { word, near, similar_spellings } = await callApi("neighbours", { model: chosen.value, word: typed.toWellFormed() });
  const unknown = `“${typed}” has no vector.${similar_spellings.length ? " Did you mean:" : ""}`;
  byId("found").textContent = word === null ? unknown : `Nearest to “${typed}”, by cosine`;
  const choice = (label) => ({ label, pick: () => pick(label) });
  const bar = ([label, cosine]) => ({ ...choice(label), share: cosine, figure: cosine.toFixed(2) });
  showBars(byId("neighbours"), [...near.map(bar), ...similar_spellings.map(choice)]);
  highlight(places.get(word), near.map(([label]) => places.get(label)).filter(Boolean));
});

function highlight(centre, around) {
  for (const place of places.values()) {
    place.node.classList.toggle("picked", place === centre);
    place.node.classList.toggle("near", around.includes(place));
  }
  const line = ({ x, y }) => shape("line", { x1: centre.x, y1: centre.y, x2: x, y2: y });
  chart.firstChild?.replaceChildren(...(centre ? around.map(line) : []));
}

chosen.onchange = narrow.onchange = draw;
byId("finding").onsubmit = (event) => {
  event.preventDefault();
  pick(searchBox.value.trim());
};
