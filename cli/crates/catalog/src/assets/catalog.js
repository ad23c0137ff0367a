// Diagram highlighting and copying. Every page can be read without this script.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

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

for (const node of all(".node")) {
  for (const type of ["pointerenter", "focus"]) {
    node.addEventListener(type, () => highlight(node.dataset.node));
  }
  for (const type of ["pointerleave", "blur"]) {
    node.addEventListener(type, () => highlight(undefined));
  }
}

/** Copies an element's text. It is also selected, for a page that may not use the clipboard. */
async function copy(source, button) {
  getSelection().selectAllChildren(source);
  const isCopied = await navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
  const outcome = isCopied ? "Copied" : "Selected";
  button.dataset.outcome = outcome;
  document.querySelector("#announcement").textContent = outcome;
  setTimeout(() => delete button.dataset.outcome, 1500);
}

for (const button of all(".copy")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const source = button.closest("th, div").querySelector(".path, .example");
    source.hidden = false;
    copy(source, button);
  });
}
