// The text box. It keeps what was typed, and changes it only by edits that the server made for just that text.

import { byId, coalesced } from "./shared.js";

const STORAGE_KEY = "foreword-text";
const CONTEXT = { most: 100_000, step: 20_000 }; // a long text is cut in steps, so the server goes on from the key before
const AFTER_CURSOR = 100; // the characters there that the server is told of
const SHOWN = 2000; // the API's limit for scoring and correcting
const UNDECIDED_CHARACTERS = 4; // after these, the space before them is settled: `'ll` needs none, and `'llama` does
const SPELLED_BY_SOUND = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}，？！]$/u;

export const box = byId("text");
const listeners = [];
const pendingEdits = []; // for each edit that is on its way, the text before and after its place
let queue = Promise.resolve();
let composition = null; // while an input method is at work: a promise of its end, and whether its letters are text
let anchor = { after: null, start: 0 }; // the cursor's first place in front of the text that now follows it
let gap = null; // after an edit: the text up to its end and after the cursor, and what may follow with no space
let isEditing = false;

function textAround() {
  const before = box.value.slice(0, box.selectionEnd);
  const after = box.value.slice(box.selectionEnd);
  anchor = { after, start: after === anchor.after ? Math.min(anchor.start, before.length) : before.length };
  return { before, after, typedHere: before.length - anchor.start };
}

/** A place in the text, as the API takes it. */
function described({ before, after, typedHere }) {
  const start = Math.max(0, Math.ceil((before.length - CONTEXT.most) / CONTEXT.step) * CONTEXT.step);
  return { text: before.slice(start).toWellFormed(), after: after.slice(0, AFTER_CURSOR).toWellFormed(), typed_here: typedHere };
}

/** The cursor, as the API takes it: as if any space that is owed had been typed. */
export function cursor() {
  const place = textAround();
  const typed = typedInGap();
  if (typed === null) return described(place);
  return described({ ...place, before: gap.before + (gap.unless.test(typed) ? "" : " ") + typed });
}

/** All the text, or else the part that ends with the cursor's word. That starts with a sentence, or at least a word. */
export function passage() {
  if (box.value.length <= SHOWN) return { text: box.value.toWellFormed(), start: 0 };
  const end = box.selectionEnd + box.value.slice(box.selectionEnd).match(/^\S{0,100}/)[0].length;
  let start = Math.max(0, end - SHOWN);
  if (start) {
    const opening = box.value.slice(start, start + SHOWN / 2);
    const boundary = opening.match(/[.!?]["'”’)]?\s+|[。！？\n]/) ?? opening.match(/\s+/);
    if (boundary) start += boundary.index + boundary[0].length;
  }
  return { text: box.value.slice(start, end).toWellFormed(), start };
}

/** Call `listener` whenever the text or the cursor may have changed. Pinyin or kana on their way to words do not count. */
export const onChange = (listener) => listeners.push(listener);

const holdsText = () => !composition || composition.isText;

function changed() {
  if (holdsText()) listeners.forEach((listener) => listener());
}

/** A coalesced task that reads the box. It is skipped while pinyin or kana are composed; `compositionend` asks again. */
export const textTask = (task) => coalesced(async () => holdsText() && task());

/** This tab's text comes first. A new tab takes the last that was typed in any. Storage may be forbidden, or full. */
function withStorage(use) {
  return ["sessionStorage", "localStorage"].map((name) => {
    try {
      return use(window[name]);
    } catch {
      return null;
    }
  });
}

function resizeBox() {
  if (CSS.supports("field-sizing", "content")) return;
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight + 2}px`;
}

box.value ||= withStorage((storage) => storage.getItem(STORAGE_KEY)).find((text) => text !== null) ?? "";
box.addEventListener("focus", resizeBox);
box.addEventListener("beforeinput", () => isEditing || textAround()); // `selectionchange` may come after the key
box.addEventListener("input", (event) => {
  withStorage((storage) => storage.setItem(STORAGE_KEY, box.value));
  resizeBox();
  if (isEditing) return;
  // Undo selects the letters that it brings back, and the next key would erase them.
  if (event.inputType === "historyUndo") box.selectionStart = box.selectionEnd;
  if (!event.inputType?.startsWith("insert")) gap = null;
  if (!composition) settleGap();
  changed();
});
document.addEventListener("selectionchange", changed);

box.addEventListener("compositionstart", () => {
  composition ??= {
    ended: new Promise((resolve) => box.addEventListener("compositionend", resolve, { once: true })),
    isText: !SPELLED_BY_SOUND.test(box.value.slice(0, box.selectionStart).slice(-2)),
  };
});
box.addEventListener("compositionend", () => {
  composition = null;
  setTimeout(() => composition || settleGap()); // the text cannot be changed before the browser has committed it
  changed();
});

/** What has been typed since the last edit, without the space before it; or null if the user has gone elsewhere. */
function typedInGap() {
  const end = gap && box.value.length - gap.after.length;
  if (!gap || box.selectionStart !== end || !box.value.endsWith(gap.after)) return null;
  const before = gap.before + (gap.hasSpace ? " " : "");
  return end >= before.length && box.value.startsWith(before) ? box.value.slice(before.length, end) : null;
}

/** Add or remove the space after the last edit, to suit what has been typed since. */
function settleGap() {
  const typed = typedInGap();
  if (typed === null) gap = null;
  if (!typed) return;
  const needsSpace = !gap.unless.test(typed);
  if (needsSpace !== gap.hasSpace) replace(gap.before.length, box.selectionEnd, (needsSpace ? " " : "") + typed);
  gap.hasSpace = needsSpace;
  if (typed.length >= UNDECIDED_CHARACTERS) gap = null;
}

/** Only `execCommand` puts a change on the browser's own undo stack. */
function replace(start, end, text) {
  isEditing = true;
  box.focus();
  box.setSelectionRange(0, 0); // moving the cursor ends the run of typing, so that undo takes back this change alone
  box.setSelectionRange(start, end);
  if ((text || start < end) && !document.execCommand("insertText", false, text)) {
    box.setRangeText(text, start, end, "end");
    box.dispatchEvent(new Event("input"));
  }
  isEditing = false;
}

/** Replace a stretch of the text. A cursor outside it stays by the same letters. */
export function replaceAround(start, end, text) {
  const at = box.selectionEnd;
  gap = null;
  replace(start, end, text);
  if (at < start || at > end) box.selectionStart = box.selectionEnd = at < start ? at : at + text.length - (end - start);
  changed();
}

/** Make an edit at a place. Whatever has been typed there meanwhile stays after it. */
function apply({ before, after }, { text, replaces, replaces_after, space_unless }) {
  const start = before.length - (replaces ? [...before.slice(-2 * replaces)].slice(-replaces).join("").length : 0);
  const following = box.value.slice(before.length);
  const isIntact = following.endsWith(after);
  const meanwhile = isIntact ? following.slice(0, following.length - after.length) : "";
  const removed = isIntact ? replaces_after.length : 0;
  const rest = following.slice(meanwhile.length + removed);

  const unless = space_unless && new RegExp(`^(?:${space_unless})`, "u");
  const hasSpace = Boolean(unless) && (meanwhile ? !unless.test(meanwhile) : !rest);
  const inserted = text + (hasSpace ? " " : "");
  const separator = unless && rest && !unless.test(rest) ? " " : ""; // it goes after the cursor, for the next word too
  const isAtPlace = box.selectionEnd === before.length + meanwhile.length;
  replaceAround(start, before.length + meanwhile.length + removed, inserted + meanwhile + separator);
  if (isAtPlace) {
    box.selectionStart = box.selectionEnd = start + inserted.length + meanwhile.length;
    gap = unless ? { before: before.slice(0, start) + text, after: separator + rest, unless, hasSpace } : null;
  }
  for (const later of pendingEdits) {
    if (later.before.startsWith(before)) later.before = before.slice(0, start) + inserted + later.before.slice(before.length);
    if (later.after === after) later.after = separator + rest;
  }
  changed();
}

/**
 * Make the edit that `editFor(cursor)` gives, if any. It may take its time: letters that are typed meanwhile stay after
 * it, and edits are made in the order of asking. It is dropped if the text before it has changed.
 */
export function edit(editFor) {
  settleGap();
  const place = textAround();
  const isSpaceOwed = typedInGap() === "" && !gap.hasSpace;
  pendingEdits.push(place);
  const done = queue.then(async () => {
    try {
      const found = await editFor(described({ ...place, before: place.before + (isSpaceOwed ? " " : "") }));
      while (composition) await composition.ended;
      pendingEdits.shift();
      if (found && box.offsetParent && box.value.startsWith(place.before)) apply(place, isSpaceOwed ? withOwedSpace(found) : found);
    } finally {
      if (pendingEdits[0] === place) pendingEdits.shift();
    }
  });
  queue = done.catch(() => {});
  return done;
}

/** An edit that was made for the text with a space at its end, for the text without. */
const withOwedSpace = (found) => (found.replaces ? { ...found, replaces: found.replaces - 1 } : { ...found, text: ` ${found.text}` });

/** End any composition as it stands, and put the cursor in the box. A phone's keyboard composes every word. */
export function takeFocus() {
  if (composition) box.blur();
  box.focus();
}
