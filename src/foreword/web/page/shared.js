// What the views share. Text reaches the page only as text nodes, and never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** The API's answer. A refusal is thrown, with the server's message. */
export async function ask(route, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}`, post).catch(() => {
    throw new Error("The server does not answer. Is foreword serve still running?");
  });
  if (!response.ok) {
    const refusal = await response.json().catch(() => ({ detail: response.statusText }));
    throw new Error(refusal.detail);
  }
  byId("problem").textContent = "";
  return response.json();
}

/** `task`, one run at a time: the calls that come during a run become one more run after it. */
export function coalesced(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}

/** Fill `list` with bars, each `{label, share, figure, pick}`. One with `pick` is a button, and keeps the focus. */
export function showBars(list, bars) {
  const focused = [...list.children].findIndex((item) => item.contains(document.activeElement));
  list.replaceChildren(...bars.map(bar));
  list.children[focused]?.firstChild.focus();
}

function bar({ label, share, figure, pick }) {
  const track = element("span", "track");
  track.style.setProperty("--share", Math.max(0, share));
  const parts = [element("bdi", "label", label), track, element("span", "figure", figure)];
  const row = Object.assign(element(pick ? "button" : "div", "bar", ...parts), { title: label, onclick: pick });
  return element("li", "", row);
}
