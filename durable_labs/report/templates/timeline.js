"use strict";

function enableSearch(run) {
  const search = run.querySelector(".search");
  const input = search.querySelector("input");
  const steps = [...run.querySelectorAll(".step")];
  let texts;

  function filter() {
    texts ??= steps.map(step => step.textContent.toLowerCase());
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    steps.forEach((step, index) => step.hidden = !words.every(word => texts[index].includes(word)));
    const found = new Set(steps.filter(step => !step.hidden).map(step => `#${step.firstChild.id}`));
    for (const bar of run.querySelectorAll(".bar, .dot")) {
      bar.classList.toggle("unmatched", !found.has(bar.hash));
    }
    for (const fold of run.querySelectorAll(".fold")) {
      fold.open = words.length > 0;
      fold.hidden = !fold.querySelector(".step:not([hidden])");
    }
    search.querySelector("[role=status]").textContent =
      words.length ? `${found.size} of ${steps.length} steps` : "";
  }

  input.addEventListener("input", filter);
  document.addEventListener("click", event => {
    const target = document.getElementById(event.target.closest("a")?.hash.slice(1));
    if (run.contains(target) && target.closest(".step")?.hidden) {
      input.value = "";
      filter();
    }
  });
  search.hidden = false;
}

/** Scroll a box so that the element is in its middle, and leave the page where it is. */
function centre(box, element) {
  const outer = box.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  box.scrollBy(inner.left - outer.left - outer.width / 2, inner.top - outer.top - outer.height / 2);
}

function showMark(run) {
  const mark = run.querySelector(":is(.bar, .dot).marked") ?? run.querySelector(".pointer a");
  const step = run.querySelector(".line.marked");
  if (mark) centre(run.querySelector(".chart"), mark);
  if (step) centre(run.querySelector(".steps"), step);
}

for (const run of document.querySelectorAll(".run")) {
  enableSearch(run);
  showMark(run);
  for (const choice of run.querySelectorAll(".controls label")) {
    choice.addEventListener("change", () => showMark(run));
  }
}

// A report opens at its findings. A page that is only a timeline opens at its mark.
if (!location.hash) {
  document.querySelector("main > .run .line.marked")?.scrollIntoView({block: "nearest"});
}

// Feedback is also sent to students, who have no class page.
if (/\/feedback\/[^/]+\/(index\.html)?$/.test(location.pathname)) {
  document.getElementById("class-link")?.removeAttribute("hidden");
}
