// What the views share. Text reaches the page only as text nodes, and never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** `task`, one run at a time: the calls that come during a run become one more run after it. */
export function coalesced(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    let failure = null;
    while (wanted) {
      wanted = false;
      failure = await task().then(() => null, (error) => error);
    }
    running = false;
    if (failure) throw failure;
  };
}

/** Whether a key belongs to an input method. Safari sends the Enter that ends a composition just after it, as 229. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/**
 * Fill `list` with bars, each `{label, share, figure, pick}`. One with `pick` is a button.
 * A bar whose label stays keeps its element, so that an answer which comes in the middle of a click does not lose it.
 */
export function showBars(list, bars) {
  const focused = [...list.children].findIndex((item) => item.contains(document.activeElement));
  const old = new Map([...list.children].map((item) => [item.firstChild.title, item]));
  const items = bars.map((bar) => {
    const item = old.get(bar.label) ?? emptyBar(bar);
    old.delete(bar.label);
    item.querySelector(".track").style.setProperty("--share", Math.max(0, bar.share ?? 0));
    item.querySelector(".figure").textContent = bar.figure ?? "";
    item.firstChild.classList.toggle("plain", bar.share === undefined);
    item.firstChild.onclick = bar.pick;
    return item;
  });
  list.style.setProperty("--label-length", Math.max(0, ...bars.map(({ label }) => label.length)));
  for (const item of [...list.children]) if (!items.includes(item)) item.remove();
  items.forEach((item, at) => list.children[at] === item || list.insertBefore(item, list.children[at] ?? null));
  list.children[focused]?.firstChild.focus();
}

function emptyBar({ label, pick }) {
  const parts = [element("bdi", "label", label), element("span", "track"), element("span", "figure")];
  return element("li", "", Object.assign(element(pick ? "button" : "div", "bar", ...parts), { title: label }));
}
