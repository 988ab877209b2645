// For each model, bars for the next word, and the text shaded by surprisal.

import { ask, byId, coalesced, element, showBars } from "./shared.js";

const END = "</s>";
const BARS = 6;
const DARKEST_BITS = 18;
const UNITS = { chars: "character", sentencepiece: "piece" };
const percent = new Intl.NumberFormat("en", { style: "percent", minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
const text = byId("text");

export function startWrite(models) {
  const cards = models.map(modelCard);
  byId("cards").replaceChildren(...cards.map(({ card }) => card));
  text.oninput = () => cards.forEach(({ refresh }) => refresh());
  text.onkeydown = async (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    const [best] = await choices(models[0], text.value);
    best?.pick?.();
  };
  text.oninput();
  text.focus();
}

function write(value) {
  text.value = value.slice(0, text.maxLength);
  text.oninput();
}

function modelCard(model) {
  const card = byId("model-card").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  const unit = UNITS[model.tokenizer] ?? "word";
  part("h3").textContent = model.name;
  part(".about").textContent = `${model.kind} · ${model.vocabulary_size.toLocaleString("en")} ${unit}s`;
  part(".finish").onclick = async () => write((await ask("generate", { model: model.name, prompt: text.value })).text);

  const refresh = coalesced(async () => {
    const typed = text.value;
    const [bars, scored] = await Promise.all([choices(model, typed), ask("score", { model: model.name, text: typed })]);
    const begun = unit === "word" && splitTyped(model, typed).prefix;
    part(".next").replaceChildren(...(begun ? ["Words that start with ", element("q", "", begun)] : [`Next ${unit}`]));
    showBars(part(".bars"), bars);
    const rows = scored.tokens.slice(0, -1); // the sentence has not ended yet
    part(".shaded").replaceChildren(...rows.map(shadedWord));
    const bits = rows.reduce((sum, row) => sum + bitsOf(row), 0);
    part(".mean").textContent = rows.length ? `mean ${figure(bits / rows.length)}` : "";
  });
  return { card, refresh };
}

/** What is typed, as a context and the start of the next token, with the text that choosing a token would leave. */
function splitTyped({ tokenizer }, typed) {
  const spaced = (piece) => piece.replaceAll("▁", " ");
  if (tokenizer === "chars") return { context: typed, prefix: "", after: (token) => typed + spaced(token) };
  if (tokenizer === "sentencepiece") {
    const after = (token) => (typed.trimEnd() + spaced(token)).trimStart();
    return { context: typed, prefix: /\s$/.test(typed) ? "▁" : "", after };
  }
  const [prefix] = typed.match(tokenizer === "words" ? /([\p{L}\p{N}][\p{L}\p{M}\p{N}'’-]*)?$/u : /[^ \t\n]*$/);
  const context = typed.slice(0, typed.length - prefix.length);
  const gap = prefix || /(^|\s)$/.test(context) ? "" : " ";
  return { context, prefix, after: (token) => `${context}${gap}${token} ` };
}

async function choices(model, typed) {
  const { context, prefix, after } = splitTyped(model, typed);
  const predicted = await ask("predict", { model: model.name, context, prefix, k: BARS });
  const ranked = predicted.filter(({ word }) => after(word) !== typed); // a piece that is only the space just typed
  return ranked.map(({ word, probability }) => ({
    label: word === END ? "(the end)" : word,
    share: probability / ranked[0].probability,
    figure: probability < 1e-4 ? "<0.01%" : percent.format(probability),
    pick: word === END ? null : () => write(after(word)),
  }));
}

const bitsOf = (row) => row.surprisal_bits ?? Infinity;
const figure = (bits) => (bits < Infinity ? bits.toFixed(1) : "∞");

function shadedWord(row) {
  const word = element("bdi", row.oov ? "unknown" : "", row.token === END ? "¶" : row.token);
  word.style.setProperty("--heat", row.oov ? 0 : Math.min(1, bitsOf(row) / DARKEST_BITS));
  if (row.oov) word.title = "Not in this model's vocabulary";
  return element("span", "", word, element("small", "", figure(bitsOf(row))));
}
