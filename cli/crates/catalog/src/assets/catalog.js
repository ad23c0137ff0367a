// Search, diagram highlighting and copying. Every page can be read without this script.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const searchBox = document.querySelector("input[type=search]");

/** Shows the cards that hold every word, and in each the fields that hold any. */
function showMatches(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  for (const card of all(".card")) {
    const text = `${card.textContent} ${card.dataset.keywords ?? ""}`.toLowerCase();
    card.hidden = !words.every((word) => text.includes(word));
    for (const field of all(".hits li", card)) {
      field.hidden = !words.some((word) => field.textContent.toLowerCase().includes(word));
    }
  }
  for (const group of all(".group")) {
    group.hidden = !group.querySelector(".card:not([hidden])");
  }
  for (const overview of all("#overview, #diagram")) {
    overview.hidden = words.length > 0;
  }
  const found = all(".card:not([hidden])").length;
  const summary = `${found || "No"} ${found === 1 ? "match" : "matches"} for “${query.trim()}”.`;
  document.querySelector("#matches").textContent = words.length > 0 ? summary : "";
}

/** Fades all of the diagram but one node and its neighbours. Without a node, fades nothing. */
function highlight(node) {
  const lit = new Set([node]);
  for (const edge of all(".edges path")) {
    const { from, to } = edge.dataset;
    const touches = from === node || to === node;
    edge.classList.toggle("lit", touches);
    if (touches) lit.add(from).add(to);
  }
  for (const other of all(".node")) {
    other.classList.toggle("faded", node !== undefined && !lit.has(other.dataset.node));
  }
}

// On an event's page the search form leads to the index instead.
if (document.querySelector("#matches")) {
  searchBox.value = new URLSearchParams(location.search).get("q") ?? "";
  showMatches(searchBox.value);
  searchBox.addEventListener("input", () => showMatches(searchBox.value));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== searchBox && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    searchBox.select();
    searchBox.focus();
  }
});

for (const node of all(".node")) {
  for (const type of ["pointerenter", "focus"]) {
    node.addEventListener(type, () => highlight(node.dataset.node));
  }
  for (const type of ["pointerleave", "blur"]) {
    node.addEventListener(type, () => highlight(undefined));
  }
}

for (const button of all(".copy")) {
  const example = button.closest("div").querySelector(".example");
  button.hidden = !example || !navigator.clipboard;
  button.addEventListener("click", async () => {
    const written = navigator.clipboard.writeText(example.textContent);
    button.textContent = await written.then(() => "Copied", () => "Not copied");
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
