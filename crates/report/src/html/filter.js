"use strict";
// Search and filters for the changed records. Without this script, the page shows them all.
const [controls, search, slice, matches, records] =
  ["controls", "search", "slice", "matches", "records"].map((id) => document.getElementById(id));
const cards = [...records.children];
let texts;

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const kind = controls.querySelector("input[name=kind]:checked").value;
  const has = (list, wanted) => !wanted || list.split(" ").includes(wanted);
  if (words.length) {
    // Only what comes from the record is searched, and not the labels around it.
    texts ??= cards.map((card) =>
      [...card.querySelectorAll("b, .tag, dd, .move:has(.missing)")].map((part) => part.textContent).join("\n").toLowerCase());
  }
  let count = 0;
  cards.forEach((card, at) => {
    card.hidden = !(has(card.dataset.kinds, kind) && has(card.dataset.slices, slice.value)
      && words.every((word) => texts[at].includes(word)));
    count += !card.hidden;
  });
  matches.value = `${count.toLocaleString("en")} of ${cards.length.toLocaleString("en")}`;
}

controls.hidden = !cards.length;
controls.addEventListener("input", filter);
addEventListener("pageshow", filter);
addEventListener("beforeprint", () => { document.querySelectorAll("details").forEach((it) => { it.open = true; }); });
