// Underline what `correct` would change, and list each change as a button. A copy of the text, under the box, has the lines.

import { box, onChange, passage, replaceAround, takeFocus, textTask } from "./editor.js";
import { callApi } from "./server.js";
import { byId, element } from "./shared.js";

const PAUSE_MS = 250;
const LISTED = 8; // the changes nearest to the cursor
const underlay = byId("underlay");

let names = []; // of the models that have not refused to correct
let checked = { text: null, changes: [] };
let timer = null;

export function correctWith(models) {
  names = models.map(({ name }) => name);
  checked = { text: null, changes: [] };
  draw();
  check();
}

const check = textTask(async () => {
  const whole = box.value;
  const { text, start } = passage();
  if (!box.offsetParent || !text.trim() || (whole === checked.text && start === checked.start && text === checked.passage)) return;
  for (const name of names) {
    try {
      const { changes } = await callApi("correct", { model: name, text }, { timeoutScale: 3 });
      const points = [...text];
      const place = (offset) => start + points.slice(0, offset).join("").length;
      const placed = changes.map((change) => ({ ...change, start: place(change.start), end: place(change.end) }));
      checked = { text: whole, passage: text, start, changes: placed };
      return draw();
    } catch (error) {
      if (error.name !== "ApiError") throw error;
      names = names.filter((other) => other !== name); // a model of characters has no words to propose
    }
  }
});

/** The changes at their places in the text as it is now. None touches what was edited since, or a word being typed. */
function current() {
  const [old, now] = [checked.text ?? "", box.value];
  const shorter = Math.min(old.length, now.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && old[head] === now[head]) head++;
  while (tail < shorter - head && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const growth = now.length - old.length;
  const moved = checked.changes.flatMap((change) => {
    if (old === now || change.end < head) return [change];
    return change.start > old.length - tail ? [{ ...change, start: change.start + growth, end: change.end + growth }] : [];
  });
  return moved.filter(({ end }) => end !== now.length || end !== box.selectionEnd);
}

function draw() {
  const changes = current();
  const typed = ({ start, end }) => box.value.slice(start, end);
  const marked = changes.flatMap((change, at) => [
    box.value.slice(changes[at - 1]?.end ?? 0, change.start),
    element("span", "mistake", typed(change)),
  ]);
  underlay.replaceChildren(...marked, changes.length ? `${box.value.slice(changes.at(-1).end)}\n` : "");
  alignUnderlay();

  const distance = ({ start }) => Math.abs(start - box.selectionEnd);
  const nearest = changes.toSorted((one, other) => distance(one) - distance(other)).slice(0, LISTED);
  const listed = changes.filter((change) => nearest.includes(change));
  const buttons = listed.map((change) => {
    const button = element("button", "change", element("s", "", typed(change)), " ", element("bdi", "", change.text));
    button.ariaLabel = `Change ${typed(change)} to ${change.text}`;
    return button;
  });
  const list = byId("changes");
  const labels = (items) => JSON.stringify([...items].map((button) => button.ariaLabel));
  if (labels(buttons) !== labels(list.children)) list.replaceChildren(...buttons); // or a click could lose its button
  listed.forEach((change, at) => (list.children[at].onclick = () => take([change])));
  Object.assign(byId("take-all"), { hidden: changes.length < 2, textContent: `Change all ${changes.length}`, onclick: () => take(changes) });
}

/** Make the changes as one edit, so that one undo takes them back. */
function take(changes) {
  takeFocus();
  const at = box.selectionEnd;
  const growth = changes.filter(({ start }) => start < at).reduce((sum, { start, end, text }) => sum + text.length - (end - start), 0);
  const pieces = changes.map(({ start, text }, index) => box.value.slice(changes[index - 1]?.end ?? start, start) + text);
  replaceAround(changes[0].start, changes.at(-1).end, pieces.join(""));
  box.selectionStart = box.selectionEnd = at + growth;
}

/** A scroll bar narrows the box's text, and the copy must wrap at the same words. */
function alignUnderlay() {
  underlay.style.borderInlineEndWidth = `${box.offsetWidth - box.clientWidth - 1}px`;
  underlay.scrollTop = box.scrollTop;
}

box.addEventListener("scroll", alignUnderlay);
new ResizeObserver(alignUnderlay).observe(box);
onChange(() => {
  draw();
  clearTimeout(timer);
  timer = setTimeout(check, PAUSE_MS);
});
