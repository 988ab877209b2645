// Shannon's game. The server deals a sentence with every model's guesses, and the score is kept here.

import { ask, byId, coalesced, element, showBars } from "./shared.js";

const guess = byId("guess");
const turns = byId("turns");

/** Case and punctuation do not count. */
const bare = (word) => word.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

export function startPlay(models) {
  const players = ["You", ...models.map(({ name }) => name)];
  const scores = players.map(() => 0);
  let played = 0;
  let round = { words: [] };
  let place = 0;

  /** Reveal what comes before `from`, and any punctuation after it. */
  function advance(from) {
    for (place = from; place < round.words.length && !bare(round.words[place]); ) place++;
    const shown = (word, index) => (index < place ? word : element("span", index > place ? "blank" : "blank now"));
    byId("sentence").replaceChildren(...round.words.flatMap((word, index) => [shown(word, index), " "]));
    const bar = (score, at) => ({ label: players[at], share: score / (played || 1), figure: `${score} of ${played}` });
    showBars(byId("scores"), scores.map(bar));
  }

  const deal = coalesced(async () => {
    round = await ask("round");
    turns.tHead.replaceChildren(element("tr", "", ...["Word", ...players].map((name) => element("th", "", name))));
    turns.tBodies[0].replaceChildren();
    byId("verdict").textContent = "Guess the first word. An empty guess passes.";
    byId("source").textContent = round.author
      ? `${round.author} made this sentence up, which gives it an edge. For a fair game, serve with --text FILE.`
      : "The sentences come from the file given as --text.";
    advance(0);
    guess.focus();
  });

  function playTurn() {
    const word = round.words[place];
    const guesses = [guess.value.trim(), ...models.map(({ name }) => round.guesses[name][place])];
    const right = guesses.map((guessed) => bare(guessed) === bare(word));
    right.forEach((hit, player) => (scores[player] += hit));
    played++;
    const cells = guesses.map((guessed, player) => element("td", right[player] ? "right" : "wrong", guessed || "–"));
    turns.tBodies[0].prepend(element("tr", "", element("th", "", word), ...cells));
    guess.value = "";
    advance(place + 1);
    const over = place === round.words.length ? " That was the last word: press Enter for another sentence." : "";
    byId("verdict").textContent = `${right[0] ? "Yes, it" : "It"} was “${word}”.${over}`;
  }

  byId("guessing").onsubmit = (event) => {
    event.preventDefault();
    if (place < round.words.length) playTurn();
    else deal();
  };
  byId("deal").onclick = deal;
  deal();
}
