"use strict";

// Paper has nothing to click, so folded warnings and figures open for it.
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details.printed:not([open])")];
  for (const one of opened) one.open = true;
});
addEventListener("afterprint", () => {
  for (const one of opened) one.open = false;
});

for (const image of document.images) {
  image.addEventListener("click", () => image.classList.toggle("fitted"));
  // The page holds each SVG once, as its image.
  const link = image.closest("figure").querySelector("a[data-file$='.svg']");
  if (link) Object.assign(link, { href: image.src, download: link.dataset.file });
}

// Text reaches the page through textContent alone.
function add(parent, tag, text = "", className = "") {
  return parent.appendChild(
    Object.assign(document.createElement(tag), { textContent: text, className }),
  );
}

// Whole words, or with * their beginnings. Chinese, Japanese and Thai put no space between words.
function wholeWords(query) {
  const spaced = /^(?![\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Thai}])[\p{L}\p{M}\p{N}]$/u;
  const letter = spaced.source.slice(1, -1);
  const characters = [...query];
  const pattern = query
    .replace(/[\\^$.+?()[\]{}|/]/g, "\\$&")
    .replace(/\s+/g, "\\s+")
    .replace(/['’]/g, "['’]")
    .replace(/\*+/g, "[\\p{L}\\p{M}\\p{N}]*");
  const before = spaced.test(characters[0] ?? "") ? `(?<!${letter})` : "";
  const after = spaced.test(characters.at(-1) ?? "") ? `(?!${letter})` : "";
  return new RegExp(before + pattern + after, "iu");
}

function browse(root, data) {
  const STEP = 10;
  const [filters, count, list, more] = root.children;
  const number = (value) => value.toLocaleString("en");
  // A stratum is one level of each facet, and then how many texts the dataset has there.
  const menus = data.facets.map(({ name, levels, titles }) => {
    const menu = add(add(filters, "label", name), "select");
    menu.name = name;
    menu.add(new Option("All", ""));
    levels.forEach((level, index) => menu.add(new Option(titles?.[index] ?? level, index)));
    return menu;
  });
  const search = add(add(filters, "label", "with the word"), "input");
  Object.assign(search, { type: "search", placeholder: "sleep, or sleep*" });
  const clear = add(filters, "button", "Clear");
  const state = () => JSON.stringify([...menus, search].map((control) => control.value));
  let found = [];
  let listed;

  function extend() {
    for (const [stratum, text, persona] of found.slice(list.children.length).slice(0, STEP)) {
      const levels = data.facets.map((facet, k) => facet.levels[data.strata[stratum][k]]);
      const entry = add(list, "li");
      // Explanations have labels: their last two facets are the item and the score.
      const score = data.labels && levels.pop();
      const label = data.labels?.[data.strata[stratum].at(-3)][score];
      const item = levels.pop() + (label ? ` → ${label}` : "");
      if (data.labels) add(entry, "b", score).title = "Score, as answered";
      add(entry, "q", data.texts[text]);
      const who = [...levels, data.personas[persona]].filter(Boolean).join(", ");
      add(entry, "span", who ? `${item} · ${who}` : item, "about");
    }
    more.hidden = list.children.length >= found.length;
  }

  function update() {
    listed = state();
    const chosen = menus.map((menu) => menu.value);
    const kept = data.strata.map((levels) => chosen.every((v, k) => v === "" || +v === levels[k]));
    const words = search.value.trim();
    const wanted = wholeWords(words);
    clear.disabled = !search.value && chosen.every((value) => value === "");
    found = data.rows.filter(
      ([stratum, text]) => kept[stratum] && (!words || wanted.test(data.texts[text])),
    );
    const total = data.strata.reduce((sum, levels, k) => sum + (kept[k] ? levels.at(-1) : 0), 0);
    const known = data.sampled && data.every_stratum && !words;
    count.textContent =
      `${number(found.length)} ${data.noun}${found.length === 1 ? "" : "s"}` +
      (data.sampled ? " in the sample" : "") +
      (known ? `, of ${number(total)} in the dataset.` : ".");
    list.replaceChildren();
    extend();
  }

  filters.addEventListener("input", update);
  more.addEventListener("click", extend);
  clear.addEventListener("click", () => {
    for (const control of [...menus, search]) control.value = "";
    update();
  });
  // After Back, a browser puts the controls' old values back and fires no event for it.
  for (const event of ["pageshow", "popstate"]) {
    addEventListener(event, () => setTimeout(() => state() !== listed && update()));
  }
  update();
}

for (const root of document.querySelectorAll(".browser")) {
  browse(root, JSON.parse(root.nextElementSibling.textContent));
}
