// The map of word vectors, and the neighbours of any word.

import { ask, byId, coalesced, showBars } from "./shared.js";

const COLOURS = 6;
const chart = byId("chart");
const chosen = byId("mapped");
const sought = byId("word");
let places = new Map();

export function startMap(models) {
  const mapped = models.filter((model) => model.has_vectors);
  byId(mapped.length ? "atlas" : "no-vectors").hidden = false;
  if (!mapped.length) return;
  chosen.append(...mapped.map(({ name }) => new Option(name, name)));
  chosen.onchange = draw;
  byId("finding").onsubmit = (event) => {
    event.preventDefault();
    find();
  };
  draw();
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(chart.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const draw = coalesced(async () => {
  chart.replaceChildren();
  byId("drawing").hidden = false;
  const map = await ask("map", { model: chosen.value }).finally(() => (byId("drawing").hidden = true));
  places = new Map();
  for (const { word, label, x, y, group } of map.places) {
    const node = shape("text", { x, y, class: `group-${group % COLOURS}` }, label);
    node.onclick = () => pick(word);
    places.set(word, { x, y, node });
  }
  chart.setAttribute("viewBox", `0 0 ${map.width} ${map.height}`);
  chart.style.setProperty("--width", `${map.width}px`);
  chart.replaceChildren(shape("g", {}), ...[...places.values()].map(({ node }) => node));
  if (sought.value) find();
});

function pick(word) {
  sought.value = word;
  find();
}

const find = coalesced(async () => {
  const word = sought.value.trim();
  let near = [];
  try {
    near = await ask("near", { model: chosen.value, word });
    byId("found").textContent = `Nearest to “${word}” in the whole vocabulary, by cosine`;
  } catch (refusal) {
    byId("found").textContent = refusal.message;
  }
  const bar = ({ word, cosine }) => ({ label: word, share: cosine, figure: cosine.toFixed(2), pick: () => pick(word) });
  showBars(byId("neighbours"), near.map(bar));
  highlight(places.get(word), near.map(({ word }) => places.get(word)).filter(Boolean));
});

function highlight(centre, around) {
  for (const place of places.values()) {
    place.node.classList.toggle("picked", place === centre);
    place.node.classList.toggle("near", around.includes(place));
  }
  const line = ({ x, y }) => shape("line", { x1: centre.x, y1: centre.y, x2: x, y2: y });
  chart.firstChild?.replaceChildren(...(centre ? around.map(line) : []));
  (centre ?? around[0])?.node.scrollIntoView({ block: "nearest", inline: "center" });
}
