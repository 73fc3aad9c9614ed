// Unfolds the evidence that a link leads to, and everything when the page is printed.
(() => {
  "use strict";

  function showTarget() {
    const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
    const isEntry = target?.matches(".ledger .entry");
    const folded = isEntry ? target.querySelector("details") : target?.closest("details");
    if (!folded) return;
    folded.open = true;
    target.scrollIntoView({ block: target.matches("tr") ? "center" : "start", behavior: "instant" });
  }

  // The address then names the line that the reader left from, so Back unfolds it again.
  function noteLine(event) {
    const line = event.target.closest(".ledger .entry td a")?.closest("tr");
    if (line) history.replaceState(null, "", `#${line.id}`);
  }

  const page = document.documentElement.dataset;
  let opened = [];
  let theme;
  addEventListener("load", showTarget);
  addEventListener("hashchange", showTarget);
  addEventListener("click", noteLine);
  addEventListener("beforeprint", () => {
    // A cell's hidden code is not evidence, and a list by verdict repeats it. Those stay folded.
    const folded = "article details:not([open], .above-input, .by-verdict)";
    opened = [...document.querySelectorAll(folded)];
    for (const one of opened) one.open = true;
    theme = page.theme;
    page.theme = "light"; // Paper is white.
  });
  addEventListener("afterprint", () => {
    for (const one of opened) one.open = false;
    page.theme = theme;
  });
})();
