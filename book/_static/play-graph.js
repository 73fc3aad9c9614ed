// The graph of the page "Try it". Its data is written from the records as the site is built.
(() => {
  "use strict";

  const { make, choice, signed } = window.playElements;
  const option = (text, value) => make("option", { value }, text);
  const recordLink = (path, text) => make("a", { href: `../data/results/${path}/index.html` }, text);
  const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

  // Places are in per cent of a square: the prediction in the middle, and the concepts round it.
  function arrow([x1, y1], [x2, y2], direct) {
    const length = Math.hypot(x2 - x1, y2 - y1);
    const [dx, dy] = [(x2 - x1) / length, (y2 - y1) / length];
    const gap = direct ? 13 : 8.5;
    return make("line", {
      class: direct ? "play-direct" : "",
      x1, y1, x2: x2 - gap * dx, y2: y2 - gap * dy,
      "marker-end": "url(#play-head)",
    });
  }

  function graphPiece(root, runs) {
    const [picker, drawing] = [root.querySelector("select"), root.querySelector(".play-graph")];
    picker.append(...runs.map((run, i) => option(run.name, i)));

    function draw() {
      const run = runs[picker.value];
      const names = Object.keys(run.concepts).sort((a, b) => a.slice(1) - b.slice(1));
      const places = { prediction: [50, 50] };
      const nodes = names.map((name, i) => {
        const angle = (2 * Math.PI * i) / names.length;
        places[name] = [50 + 41 * Math.sin(angle), 50 - 41 * Math.cos(angle)];
        const node = choice("node", name, name, `${name}: ${run.concepts[name].meaning}`);
        node.firstChild.checked = name === Object.keys(run.concepts)[0];
        [node.style.left, node.style.top] = places[name].map((place) => `${place}%`);
        return node;
      });
      const head = make(
        "marker",
        { id: "play-head", viewBox: "0 0 4 4", refX: 3, refY: 2, orient: "auto",
          markerWidth: 3.5, markerHeight: 3.5, markerUnits: "userSpaceOnUse" },
        make("path", { d: "M0 0L4 2L0 4z" }),
      );
      const arrows = run.edges.map(([a, b]) => arrow(places[a], places[b], b === "prediction"));
      drawing.replaceChildren(
        make("svg", { viewBox: "0 0 100 100", "aria-hidden": true }, head, ...arrows),
        make("span", { class: "play-sink" }, "prediction"),
        ...nodes,
      );
      root.querySelector(".play-source").replaceChildren(
        `Recorded, first seed. On held-out rows these concepts predict the model with AUC ${run.completeness.toFixed(2)}. `,
        recordLink(`cmic/${run.record}`, "The record"),
      );
    }

    function describe() {
      const run = runs[picker.value];
      const name = drawing.querySelector(":checked").value;
      const concept = run.concepts[name];
      const targets = run.edges.filter(([from]) => from === name).map(([, to]) => to);
      const facts = {
        [`Rule of ${name}`]: concept.meaning,
        "Rows that have it": percent(concept.support),
        "Effect on the chance of a positive prediction": concept.effect === null
          ? "no estimate"
          : `${signed(concept.effect)} (95% interval ${signed(concept.low)} to ${signed(concept.high)})`,
        Intervention: concept.intervention === null ? "not measured" : signed(concept.intervention),
        "Points to": targets.join(", ") || "nothing",
        ...(concept.flags.length ? { Flags: concept.flags.join("; ") } : {}),
      };
      root.querySelector("dl").replaceChildren(
        ...Object.entries(facts).flatMap(([term, fact]) => [make("dt", {}, term), make("dd", {}, fact)]),
      );
    }

    picker.addEventListener("change", draw);
    root.addEventListener("change", describe);
    draw();
    describe();
  }

  graphPiece(document.getElementById("play-graph"), window.playData.graphs);
})();
