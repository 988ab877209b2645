// Shannon's game. The server deals a sentence with every model's guesses, and the score is kept here.

import { callApi, Outage } from "./server.js";
import { byId, coalesced, element, isComposing, showBars } from "./shared.js";

const DOUBLE_TAP_MS = 500;
const guess = byId("guess");
const turns = byId("turns");

let shownModels = null;
let scores = new Map(); // each model's, by its name; the player's is under null
let played = 0;
let round = null; // while there is none, a deal is wanted
let place = 0;
let before = { scores, played }; // as they stood at the round's start
let lastTurnAt = -Infinity;

const isOver = () => round !== null && place === round.words.length;
const isDoubleTap = () => performance.now() - lastTurnAt < DOUBLE_TAP_MS;

/** Case and punctuation do not count. */
const normalize = (word) => word.toLowerCase().replace(/[^\p{L}\p{M}\p{N}]/gu, "");

export function showPlay(models) {
  if (models !== shownModels) [round, scores] = [null, new Map()];
  shownModels = models;
  if (!round) deal();
}

/** Reveal what comes before `from`, and any punctuation after it. */
function advance(from) {
  for (place = from; place < round.words.length && !normalize(round.words[place]); ) place++;
  const isSpaced = round.gaps.some((gap) => gap.includes(" "));
  const blank = (index) => element("span", `blank${index === place ? " now" : ""}${isSpaced ? "" : " tight"}`);
  const shown = (word, at) => (at < place ? [word, round.gaps[at]] : [blank(at), round.gaps[at] && " "]);
  byId("sentence").replaceChildren(...round.words.flatMap(shown));
  const bar = ([name, score]) => ({ label: name ?? "You", share: score / (played || 1), figure: `${score} of ${played}` });
  showBars(byId("scores"), [...scores].map(bar));
  byId("submit").disabled = isOver();
  byId("deal").classList.toggle("primary", isOver());
  Object.assign(byId("result"), { hidden: !isOver(), textContent: isOver() ? result() : "" });
}

function result() {
  const gains = [...scores].map(([name, score]) => ({ name: name ?? "You", gain: score - before.scores.get(name) }));
  const [own, ...models] = gains;
  const best = Math.max(...models.map(({ gain }) => gain));
  const winners = models.filter(({ gain }) => gain === best).map(({ name }) => name).join(" and ");
  const outcome = own.gain > best ? "You win this round" : own.gain === best ? "This round is a draw" : `This round goes to ${winners}`;
  return `${outcome}. Of ${played - before.played}: ${gains.map(({ name, gain }) => `${name} ${gain}`).join(", ")}.`;
}

const fetchRoundIfNeeded = coalesced(async () => {
  if (round) return;
  byId("verdict").textContent = "Dealing a sentence…";
  try {
    round = await callApi("round", null, { timeoutScale: 4 });
  } catch (error) {
    byId("verdict").textContent = error instanceof Outage ? "Waiting for the server…" : error.message;
    return;
  }
  const players = [null, ...Object.keys(round.guesses)];
  if (JSON.stringify(players) !== JSON.stringify([...scores.keys()])) {
    scores = new Map(players.map((name) => [name, 0]));
    played = 0;
  }
  before = { scores: new Map(scores), played };
  turns.tHead.replaceChildren(element("tr", "", ...["Word", ...players].map((name) => element("th", "", name ?? "You"))));
  turns.tBodies[0].replaceChildren();
  byId("verdict").textContent = `Guess the first ${round.gaps[0] ? "word" : "character"}. An empty guess passes.`;
  byId("source").textContent = round.author
    ? `${round.author} made this sentence up, which gives it an edge. For a fair game, serve with --text FILE.`
    : "The sentences come from the file given as --text.";
  advance(0);
});

function deal() {
  round = null;
  fetchRoundIfNeeded();
}

/** Where no space follows, a guess may run on into the characters after. */
function isRight(guessed) {
  let run = "";
  for (let at = place; at < round.words.length; at++) {
    run += round.words[at];
    if (normalize(guessed) === normalize(run)) return true;
    if (round.gaps[at]) break;
  }
  return false;
}

function playTurn() {
  const word = round.words[place];
  const own = guess.value.trim();
  const cells = [...scores].map(([name, score]) => {
    const guessed = name === null ? own : round.guesses[name][place];
    scores.set(name, score + isRight(guessed));
    return element("td", isRight(guessed) ? "right" : "wrong", guessed || "–");
  });
  const verdict = `${isRight(own) ? "Yes, it" : "It"} was “${word}”.`;
  played++;
  lastTurnAt = performance.now();
  turns.tBodies[0].prepend(element("tr", "", element("th", "", word), ...cells));
  guess.value = "";
  advance(place + 1);
  const over = isOver() ? " That was the last word." : "";
  byId("verdict").textContent = verdict + over;
}

guess.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  if (isComposing(event) || event.repeat) event.preventDefault();
  else if (isOver() && !isDoubleTap()) deal();
};

// The second tap of a double one would pass the next word, or deal a sentence before the result is seen.
// A click that a key made has no `detail`.
byId("submit").onclick = (event) => {
  if (event.detail && isDoubleTap() && !guess.value) event.preventDefault();
};
byId("guessing").onsubmit = (event) => {
  event.preventDefault();
  guess.focus();
  if (!round) deal();
  else if (!isOver()) playTurn();
};
byId("deal").onclick = (event) => {
  guess.focus();
  if (!(event.detail && isDoubleTap())) deal();
};
