// The first part of the page "Try it": a review, a swap, and the edit that tests it.
(() => {
  "use strict";

  const { make, choice, signed } = window.playElements;
  const { UNKNOWN, splitIntoWords, read, rate, swap, probe } = window.playModel;
  const { concepts, values, sliceWidth, sources } = window.playData.model;
  const MOST_TOKENS = 300; // CEBaB's reviews are far shorter, and more would slow typing down
  const SWAP_MILLISECONDS = 1100;
  const EXAMPLES = [
    "The pasta was delicious and our waiter was very friendly.",
    "The soup was cold and the waitress ignored us.",
    "A beautiful dining room, and quiet enough to talk.",
    "Decent pizza, slow service.",
    "The steak was perfect, though we had to shout over the music.",
    "We came for a birthday dinner on Saturday.",
  ];

  const root = document.getElementById("play-text");
  const part = (name) => root.querySelector(`.play-${name}`);
  const field = (name) => root.querySelector(`[name=${name}]`);
  const chosen = (group) => root.querySelector(`[name=${group}]:checked`).value;
  const likeliest = (chances) => chances.indexOf(Math.max(...chances));
  const distance = (one, other) => Math.hypot(...one.map((chance, i) => chance - other[i]));
  const inStars = (count) => `${count} ${count === 1 ? "star" : "stars"}`;

  // Rounded here, so that a change is the difference of the two figures that the page shows.
  function expectedStars(chances) {
    const mean = chances.reduce((sum, chance, i) => sum + chance * (i + 1), 0);
    return Math.round(10 * mean) / 10;
  }

  // Whole percentages that add up to 100.
  function percentages(chances) {
    const exact = chances.map((chance) => 100 * chance);
    const whole = exact.map(Math.floor);
    const missing = 100 - whole.reduce((sum, share) => sum + share);
    const byRemainder = [...exact.keys()].sort((a, b) => (exact[b] % 1) - (exact[a] % 1));
    for (const i of byRemainder.slice(0, missing)) whole[i] += 1;
    return whole;
  }

  // ---- Reading a text

  function drawWord({ word, tokens }) {
    if (tokens[0] === UNKNOWN) return make("s", {}, word);
    return make("u", {}, tokens.join("·").replaceAll("##", ""));
  }

  // Says which words are outside the vocabulary, and what the models read in their place.
  function describeWords(words) {
    const distinct = [...new Map(words.map((one) => [one.word, one])).values()];
    const kinds = {
      "Not in the vocabulary, so read in pieces:": distinct.filter((one) => one.tokens.length > 1),
      "Not in the vocabulary, so read as an unknown word:": distinct.filter(
        (one) => one.tokens[0] === UNKNOWN,
      ),
    };
    return Object.entries(kinds)
      .filter(([, some]) => some.length)
      .map(([kind, some]) => make("div", {}, kind, ...some.flatMap((one) => [" ", drawWord(one)])));
  }

  // Each network's vector for the text, or null if it cannot be read. `note` then says why.
  function readText(text, note, networks) {
    // A phone types curly quotation marks, and the models were trained on straight ones.
    const words = splitIntoWords(text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"'));
    const length = words.reduce((total, word) => total + word.tokens.length, 0);
    if (length === 0) {
      note.replaceChildren("Write some words here.");
      return null;
    }
    if (length > MOST_TOKENS) {
      note.replaceChildren(
        `This has ${length} words, parts of words and punctuation marks. Shorten it to ${MOST_TOKENS}.`,
      );
      return null;
    }
    note.replaceChildren(...describeWords(words));
    return Object.fromEntries(networks.map((network) => [network, read(network, words)]));
  }

  // ---- Drawing

  function buildRating(rating) {
    const bars = [1, 2, 3, 4, 5].map((stars) =>
      make("span", {}, make("b"), make("i"), make("small", {}, `${stars}★`)),
    );
    const stars = make("span", { class: "play-stars", "aria-hidden": true }, "★★★★★");
    rating.firstElementChild.append(stars, make("strong"));
    rating.append(make("div", { class: "play-bars" }, ...bars));
  }

  function drawRating(rating, chances, before) {
    const stars = chances ? expectedStars(chances) : 0;
    const change = before ? ` (${signed(stars - expectedStars(before), 1)})` : "";
    rating.querySelector("strong").textContent = chances ? stars.toFixed(1) + change : "?";
    rating.querySelector(".play-stars").style.setProperty("--filled", `${20 * stars}%`);
    const shares = chances && percentages(chances);
    rating.querySelectorAll(".play-bars span").forEach((bar, i) => {
      bar.querySelector("b").textContent = chances ? `${shares[i]}%` : "";
      bar.querySelector("i").style.setProperty("--share", chances ? chances[i] : 0);
    });
  }

  // A square for each number of the vector, in a block for each concept and one for the rest.
  function buildVector(row, width) {
    const blocks = [...concepts, null].map((concept, place) => {
      const size = concept ? sliceWidth : width - place * sliceWidth;
      const squares = Array.from({ length: size }, () => make("i"));
      return make("div", { class: "play-slice" }, make("div", {}, ...squares), make("small"));
    });
    row.append(...blocks);
  }

  function drawVector(row, vector) {
    row.querySelectorAll("i").forEach((square, i) => {
      // The head sees each number through tanh, so that is what the shade shows.
      square.style.opacity = vector ? 0.54 + 0.46 * Math.tanh(vector[i]) : 0.08;
    });
    concepts.forEach((concept, place) => {
      const block = row.children[place];
      block.classList.toggle("play-chosen", concept === chosen("concept"));
      block.lastChild.textContent = vector ? values[likeliest(probe(vector, concept))] : "";
    });
  }

  // ---- The three steps

  let review = null; // the vectors of the three texts
  let source = null;
  let edit = null;
  let lastReview = "";
  let frame = 0; // of the swap's animation

  const before = () => review && rate("black_box", review.black_box);
  const isEdited = () => field("edit").value.trim() !== field("review").value.trim();

  function swapped(count) {
    return review && source && swap(review.proxy, source.proxy, chosen("concept"), count);
  }

  function readReview() {
    review = readText(field("review").value, part("review-note"), ["black_box", "proxy"]);
    drawRating(part("before"), before());
    drawVector(part("base-vector"), review?.proxy);
    // The edit starts as a copy, and follows the review until the reader changes it.
    if (field("edit").value === lastReview) field("edit").value = field("review").value;
    lastReview = field("review").value;
    readEdit();
  }

  function readSource() {
    const listed = sources[chosen("concept")][chosen("value")];
    part("sources").querySelectorAll("span").forEach((label, i) => {
      label.textContent = listed[i];
    });
    const isOwn = chosen("source") === "own";
    const text = isOwn ? field("own").value : listed[chosen("source")];
    source = readText(text, part("source-note"), ["proxy"]);
    part("source-note").hidden = !isOwn;
    drawVector(part("source-vector"), source?.proxy);
  }

  function readEdit() {
    part("edit-note").replaceChildren();
    edit = isEdited() ? readText(field("edit").value, part("edit-note"), ["black_box"]) : null;
  }

  // The picture and the proxy's rating, when `count` of the slice's numbers have been copied.
  function drawSwap(count) {
    field("copied").value = count;
    part("count").textContent = `${count} of ${sliceWidth}`;
    const vector = swapped(count);
    drawVector(part("swapped-vector"), vector);
    const start = concepts.indexOf(chosen("concept")) * sliceWidth;
    part("swapped-vector").querySelectorAll("i").forEach((square, i) => {
      square.classList.toggle("play-copied", start <= i && i < start + count);
    });
    drawRating(part("during"), vector && rate("proxy", vector), before());
  }

  function playSwap() {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    const started = performance.now();
    function step() {
      const share = Math.min(1, (performance.now() - started) / SWAP_MILLISECONDS);
      drawSwap(Math.round(share * sliceWidth));
      if (share < 1) frame = requestAnimationFrame(step);
    }
    step();
  }

  function verdict(estimate, truth) {
    const error = distance(estimate, truth);
    const controlError = distance(before(), truth);
    const expected = inStars(likeliest(estimate) + 1);
    const given = inStars(likeliest(truth) + 1);
    let judgement = error < controlError ? "partly right" : "wrong";
    if (expected === given) judgement = "right";
    return [
      make("strong", {}, `The proxy was ${judgement}.`),
      ` Its likeliest rating was ${expected}, and the black box's is ${given}.`,
      ` Its error is ${error.toFixed(2)}. Answering “no effect” has an error of ${controlError.toFixed(2)}.`,
    ];
  }

  function drawAnswers() {
    cancelAnimationFrame(frame);
    drawSwap(sliceWidth);
    const vector = swapped(sliceWidth);
    const estimate = vector && rate("proxy", vector);
    const truth = review && edit && rate("black_box", edit.black_box);
    drawRating(part("estimate"), estimate, before());
    drawRating(part("truth"), truth, before());
    part("request").textContent = chosen("value") === "unknown"
      ? `does not mention the ${chosen("concept")}`
      : `is ${chosen("value")} about the ${chosen("concept")}`;
    part("verdict").replaceChildren(...(estimate && truth ? verdict(estimate, truth) : []));
    // A screen reader hears the result once, and not each frame of the animation.
    part("spoken").textContent = estimate
      ? `The black box gives ${expectedStars(before())} stars. After the swap, CPM_HI gives ${expectedStars(estimate)}.`
      : "";
  }

  function showExample(number) {
    field("review").value = EXAMPLES[number % EXAMPLES.length];
    field("edit").value = field("review").value;
    readReview();
    drawAnswers();
  }

  function onInput({ target }) {
    if (target.name === "copied") {
      cancelAnimationFrame(frame);
      drawSwap(target.valueAsNumber);
      return;
    }
    if (target.name === "own") root.querySelector("[name=source][value=own]").checked = true;
    // A source shows one value of one concept, so a new question starts from the first again.
    if (["concept", "value"].includes(target.name)) field("source").checked = true;
    if (target.name === "review") readReview();
    else if (target.name === "edit") readEdit();
    else {
      drawVector(part("base-vector"), review?.proxy);
      readSource();
    }
    drawAnswers();
    if (target.type === "radio") playSwap();
  }

  function build() {
    part("concepts").append(...concepts.map((concept) => choice("concept", concept, concept)));
    part("values").append(...values.map((value) => choice("value", value, value)));
    const offered = sources[concepts[0]][values[0]].map((_, value) => {
      const input = make("input", { type: "radio", name: "source", value, autocomplete: "off" });
      return make("label", {}, input, make("span"));
    });
    part("sources").append(...offered);
    root.querySelector("[name=concept][value=food]").checked = true;
    root.querySelector("[name=value][value=negative]").checked = true;
    field("source").checked = true;
    field("copied").max = sliceWidth;
    part("slice-names").append(...[...concepts, "the rest"].map((name) => make("span", {}, name)));
    const width = read("proxy", []).length;
    root.querySelectorAll(".play-vector").forEach((row) => buildVector(row, width));
    root.querySelectorAll(".play-rating").forEach(buildRating);
  }

  let example = 0;
  build();
  readSource();
  showExample(example);
  root.addEventListener("input", onInput);
  field("example").addEventListener("click", () => showExample(++example));
  field("replay").addEventListener("click", () => {
    drawAnswers();
    playSwap();
  });
  root.hidden = false;
})();
