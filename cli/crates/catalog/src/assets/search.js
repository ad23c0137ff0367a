// Ranked search, on every page. The query is kept in the URL, so reloading or going back keeps it.
"use strict";

{
  const MAX_RESULTS = 100;
  const MAX_FIELDS_SHOWN = 5;

  const root = new URL("..", document.currentScript.src);
  const box = document.querySelector("input[type=search]");
  const [page, search, status, list] = ["#page", "#search", "#matches", "#results"].map((id) =>
    document.querySelector(id),
  );

  const lower = (text) => text.toLowerCase();
  const squeezed = (text) => lower(text).replace(/[^\p{L}\p{N}]/gu, "");
  const wordsIn = (name) => lower(name.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")).split(/[^\p{L}\p{N}]+/u);
  // `lines/*/sku`, `lines[].sku` and `/lines/sku` are one path, and a variant's tag is optional.
  const plainPath = (path) => lower(path).split(/\[[^\]]*\]|[/.*]/).filter(Boolean).join("/");

  let loading;
  /** The index is large, so it is loaded when it is first needed. */
  const entries = () =>
    (loading ??= new Promise((resolve, reject) => {
      const script = Object.assign(document.createElement("script"), {
        src: new URL("assets/search-index.js", root),
        onload: () => resolve(globalThis.searchIndex.map(prepare)),
        onerror: reject,
      });
      document.head.append(script);
    }));

  const prepare = (entry) => ({
    ...entry,
    name: lower(entry.title),
    words: wordsIn(entry.title),
    labels: entry.labels.map(lower),
    text: lower(entry.text.join("\n")),
    fields: entry.fields.map(([path, words, anchor]) => ({
      path,
      anchor,
      plain: plainPath(path),
      text: lower(`${path}\n${words}`),
    })),
  });

  function fieldScore(field, word) {
    const path = plainPath(word);
    if (path && `/${field.plain}`.endsWith(`/${path}`)) return 12;
    if (path && field.plain.includes(path)) return 6;
    return field.text.includes(word) ? 3 : 0;
  }

  /** A word counts most in a name, then in what the entry belongs to, in a field, and elsewhere. */
  function wordScore(entry, word) {
    const inName = entry.words.includes(word) ? 40 : entry.name.includes(word) ? 20 : 0;
    const inLabels = entry.labels.includes(word) ? 16 : entry.labels.some((it) => it.includes(word)) ? 4 : 0;
    const inFields = entry.fields.reduce((best, field) => Math.max(best, fieldScore(field, word)), 0);
    return inName + inLabels + inFields + (entry.text.includes(word) ? 2 : 0);
  }

  /** The entries that hold every word, the best first. */
  function rank(all, words) {
    const whole = squeezed(words.join(""));
    const ranked = [];
    for (const entry of all) {
      const scores = words.map((word) => wordScore(entry, word));
      const isNamed = whole !== "" && squeezed(entry.title) === whole;
      if (isNamed || scores.every(Boolean)) {
        ranked.push({ entry, score: scores.reduce((sum, it) => sum + it, isNamed ? 1000 : 0) });
      }
    }
    ranked.sort((a, b) => b.score - a.score || a.entry.title.length - b.entry.title.length);
    return ranked.map(({ entry }) => entry);
  }

  function element(name, properties, ...children) {
    const made = Object.assign(document.createElement(name), properties);
    made.append(...children);
    return made;
  }

  function result(entry, words) {
    const href = new URL(entry.url, root).href;
    const unexplained = words.filter((word) => !entry.name.includes(word));
    const score = (field) => unexplained.reduce((sum, word) => sum + fieldScore(field, word), 0);
    const fields = entry.fields.filter(score).sort((a, b) => score(b) - score(a));
    const hit = ({ path, anchor }) => element("a", { href: `${href}#${anchor}` }, element("code", {}, path));
    return element(
      "li",
      {},
      element("a", { href, className: "title" }, entry.title),
      element("span", { className: `tag ${entry.kind}` }, entry.kind),
      element("p", { className: "muted" }, entry.summary),
      element("div", { className: "hits" }, ...fields.slice(0, MAX_FIELDS_SHOWN).map(hit)),
    );
  }

  async function show() {
    const query = box.value.trim();
    const words = lower(query).split(/\s+/).filter(Boolean);
    const all = query ? await entries().catch(() => null) : [];
    if (query !== box.value.trim()) return;
    const found = rank(all ?? [], words);
    const count = `${found.length || "No"} ${found.length === 1 ? "match" : "matches"} for “${query}”.`;
    const cut = found.length > MAX_RESULTS ? ` These are the best ${MAX_RESULTS}.` : "";
    status.textContent = !query ? "" : all ? count + cut : "The search index could not be loaded.";
    list.replaceChildren(...found.slice(0, MAX_RESULTS).map((entry) => result(entry, words)));
    page.hidden = query !== "";
    search.classList.toggle("open", query !== "");
  }

  /** Where the page was scrolled to before the search began. */
  let position = 0;
  box.addEventListener("input", async () => {
    if (!page.hidden) position = scrollY;
    const query = box.value.trim();
    history.replaceState(null, "", query ? `?${new URLSearchParams({ q: query })}` : location.pathname);
    await show();
    scrollTo(0, page.hidden ? 0 : position);
  });

  box.form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await show();
    list.querySelector("a")?.click();
  });

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const stops = [box, ...list.querySelectorAll(".title")];
    const at = stops.indexOf(event.target);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "/" && event.target !== box) {
      event.preventDefault();
      box.focus({ preventScroll: true });
      box.select();
    } else if (step && at >= 0 && stops[at + step]) {
      event.preventDefault();
      stops[at + step].focus();
    }
  });

  // Also when the browser restores the page, which may put other text in the box.
  addEventListener("pageshow", () => {
    box.value = new URLSearchParams(location.search).get("q") ?? "";
    show();
  });
}
