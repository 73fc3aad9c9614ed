// What both parts of the page "Try it" are drawn with.
window.playElements = (() => {
  "use strict";

  // Strings become text nodes, so a review or a rule is never read as markup.
  function make(tag, attributes = {}, ...children) {
    const svg = ["svg", "line", "marker", "path"].includes(tag);
    const node = svg
      ? document.createElementNS("http://www.w3.org/2000/svg", tag)
      : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  // With autocomplete, the Back button would restore the controls but not the picture.
  function choice(group, value, text, spoken = text) {
    const input = make("input", {
      type: "radio", name: group, value, "aria-label": spoken, autocomplete: "off",
    });
    return make("label", { class: "play-choice" }, input, make("span", {}, text));
  }

  function signed(value, digits = 2) {
    const size = Math.abs(value).toFixed(digits);
    return Number(size) === 0 ? size : `${value < 0 ? "−" : "+"}${size}`;
  }

  return { make, choice, signed };
})();
