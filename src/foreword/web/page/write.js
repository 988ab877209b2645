// For each model, bars for what to type next, and the text shaded by surprisal.

import { correctWith } from "./corrections.js";
import { box, cursor, edit, onChange, passage, replaceAround, takeFocus, textTask } from "./editor.js";
import { callApi } from "./server.js";
import { byId, element, isComposing, showBars } from "./shared.js";

const END = "</s>";
const BARS = 5;
const SHADED_WORDS = 120; // the last ones, until the user asks for all
const DARKEST_BITS = 18;
const UNITS = { chars: "characters", sentencepiece: "pieces", bpe: "pieces", huggingface: "pieces" };
const percent = new Intl.NumberFormat("en", { style: "percent", minimumSignificantDigits: 2, maximumSignificantDigits: 2 });

let shownModels = null;
let cards = [];

export function showWrite(models) {
  if (models !== shownModels) {
    shownModels = models;
    cards = models.map(modelCard);
    byId("cards").replaceChildren(...cards.map(({ card }) => card));
    correctWith(models);
  }
  refreshAll();
}

function refreshAll() {
  if (!box.offsetParent) return;
  byId("long").hidden = passage().text.length === box.value.length;
  for (const { refresh } of cards) refresh();
}

onChange(refreshAll);
box.closest("section").onmousedown = (event) => event.target.closest("button") && event.preventDefault(); // the focus stays

byId("new-line").onclick = () => {
  takeFocus();
  replaceAround(box.selectionStart, box.selectionEnd, "\n");
};

box.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
  event.preventDefault();
  cards[0]?.take(() => true);
};

function modelCard(model) {
  const card = byId("model-card").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  const callModel = (route, fields, options) => callApi(route, { model: model.name, ...fields }, options);
  let shown = { place: null, bars: [] };
  let shaded = { text: null, rows: [] };
  let showsAll = false;
  const isShown = (place) => shown.place !== null && Object.keys(place).every((key) => place[key] === shown.place[key]);

  part("h3").textContent = model.name;
  part(".about").textContent = `${model.kind} · ${model.vocabulary_size.toLocaleString("en")} ${UNITS[model.tokenizer] ?? "words"}`;

  /** Take the first bar that is `wanted`. Bars for an older text are asked for again, and never used. */
  function take(wanted) {
    takeFocus();
    return edit(async (place) => (isShown(place) ? shown.bars : await callModel("bars", { ...place, k: BARS })).find(wanted)?.edit);
  }

  part(".finish").onclick = async ({ currentTarget: button }) => {
    takeFocus();
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    const whole = box.value;
    const finished = async (place) => {
      const found = await callModel("finish", place, { timeoutScale: 3 });
      return box.value === whole ? found : null; // whoever has typed on is finishing it alone
    };
    await edit(finished).finally(() => (button.ariaBusy = "false"));
  };

  const refreshBars = textTask(async () => {
    const place = cursor();
    if (isShown(place)) return;
    const bars = await callModel("bars", { ...place, k: BARS });
    shown = { place, bars };
    const prefix = bars.find((bar) => bar.prefix)?.prefix;
    part(".next").replaceChildren(...(prefix ? ["Words for ", element("q", "", prefix)] : ["Next word"]));
    const drawn = ({ label, probability }) => ({
      label,
      share: probability / bars[0].probability,
      figure: probability < 1e-4 ? "<0.01%" : percent.format(probability),
      pick: () => take((bar) => bar.label === label),
    });
    showBars(part(".bars"), bars.map(drawn));
    card.classList.add("answered");
    card.classList.toggle("stale", !isShown(cursor()));
  });

  const refreshScores = textTask(async () => {
    const { text, start } = passage();
    if (text === shaded.text) return;
    const rows = await callModel("word-scores", { text });
    shaded = { text, rows, isCut: start > 0 };
    drawScores();
    const bits = rows.reduce((sum, row) => sum + bitsOf(row), 0);
    part(".mean").textContent = rows.length ? `mean ${figure(bits / rows.length)}` : "";
  });

  function drawScores() {
    const left = showsAll ? 0 : Math.max(0, shaded.rows.length - SHADED_WORDS);
    const ellipsis = shaded.isCut || left ? [element("span", "ellipsis", "…")] : [];
    part(".shaded").replaceChildren(...ellipsis, ...shaded.rows.slice(left).map(shadedWord));
    Object.assign(part(".earlier"), { hidden: !left, textContent: `Show ${left} more before these` });
  }

  part(".earlier").onclick = () => {
    showsAll = true;
    drawScores();
  };

  function refresh() {
    card.classList.toggle("stale", !isShown(cursor()));
    refreshBars();
    refreshScores();
  }
  return { card, refresh, take };
}

const bitsOf = (row) => row.surprisal_bits ?? Infinity;
const figure = (bits) => (bits < Infinity ? bits.toFixed(1) : "∞");

function shadedWord(row) {
  const word = element("bdi", row.oov ? "unknown" : "", row.token === END ? "¶" : row.token);
  word.style.setProperty("--heat", row.oov ? 0 : Math.min(1, bitsOf(row) / DARKEST_BITS));
  if (row.oov) word.title = "Not in this model's vocabulary";
  if (row.token === END) word.title = "The end of a sentence";
  return element("span", "", word, element("small", "", figure(bitsOf(row))));
}
