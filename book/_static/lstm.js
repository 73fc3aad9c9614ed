// The black box and CPM_HI of the page "Try it". It computes what cpm_core/proxy/networks/lstm.py
// does, from the weights that cpm_book/site/play_model.py trained.
window.playModel = (() => {
  "use strict";

  const { vocabulary, concepts, sliceWidth, weights: stored } = window.playData.model;
  const LONGEST_WORD = 100; // in characters; BERT's tokenizer gives up on a longer one
  const UNKNOWN = "[UNK]";
  const tokenNumbers = new Map(vocabulary.map((token, number) => [token, number]));

  // A table of weights is stored as a signed byte for each weight, and a scale for each row.
  function decode({ bytes, scales }) {
    const characters = atob(bytes);
    const width = characters.length / scales.length;
    const values = new Float32Array(characters.length);
    for (let i = 0; i < values.length; i++) {
      const byte = characters.charCodeAt(i);
      values[i] = (byte < 128 ? byte : byte - 256) * scales[Math.floor(i / width)];
    }
    return scales.map((_, row) => values.subarray(row * width, (row + 1) * width));
  }

  // By PyTorch's name for it, each table as a list of rows. A bias has one row.
  const weights = Object.fromEntries(
    Object.entries(stored).map(([name, table]) => [name, decode(table)]),
  );

  // ---- From a text to tokens, as BERT's uncased tokenizer does it

  const INVISIBLE = /(?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\uFFFD]/gu;
  const CHINESE = /[\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/gu;
  const PUNCTUATION = /[\p{P}$+<=>^`|~]/gu;
  const ACCENTS = /\p{Mn}/gu;

  // The longest token that starts the word, then the longest that continues it, and so on.
  function wordPieces(word) {
    const letters = [...word];
    if (letters.length > LONGEST_WORD) return [UNKNOWN];
    const pieces = [];
    let start = 0;
    while (start < letters.length) {
      const piece = (end) => (start ? "##" : "") + letters.slice(start, end).join("");
      let end = letters.length;
      while (end > start && !tokenNumbers.has(piece(end))) end--;
      if (end === start) return [UNKNOWN];
      pieces.push(piece(end));
      start = end;
    }
    return pieces;
  }

  // Each word or punctuation mark, with the tokens that the models read for it.
  function splitIntoWords(text) {
    return text
      .replace(INVISIBLE, "")
      .replace(CHINESE, " $& ")
      .normalize("NFD")
      .replace(ACCENTS, "")
      .toLowerCase()
      .replace(PUNCTUATION, " $& ")
      .split(/\s+/)
      .filter((word) => word)
      .map((word) => ({ word, tokens: wordPieces(word) }));
  }

  // ---- The layers

  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const add = (one, other) => one.map((value, i) => value + other[i]);
  const tanh = (vector) => vector.map(Math.tanh);
  const sigmoid = (value) => 1 / (1 + Math.exp(-value));

  function softmax(scores) {
    const largest = Math.max(...scores);
    const powers = Array.from(scores, (score) => Math.exp(score - largest));
    const total = sum(powers);
    return powers.map((power) => power / total);
  }

  function multiply(rows, [bias], vector) {
    const result = new Float32Array(rows.length);
    for (let i = 0; i < rows.length; i++) {
      const row = rows[i];
      let total = bias[i];
      for (let j = 0; j < row.length; j++) total += row[j] * vector[j];
      result[i] = total;
    }
    return result;
  }

  function linear(layer, vector) {
    return multiply(weights[`${layer}.weight`], weights[`${layer}.bias`], vector);
  }

  function layerNorm(layer, vector) {
    const [gain] = weights[`${layer}.weight`];
    const [bias] = weights[`${layer}.bias`];
    const mean = sum(vector) / vector.length;
    const variance = sum(vector.map((value) => (value - mean) ** 2)) / vector.length;
    const deviation = Math.sqrt(variance + 1e-5);
    return vector.map((value, i) => ((value - mean) / deviation) * gain[i] + bias[i]);
  }

  // The state after each of the inputs.
  function lstm(layer, inputs) {
    const width = inputs[0].length;
    const memory = new Float32Array(width);
    let state = new Float32Array(width);
    return inputs.map((input) => {
      const gates = add(
        multiply(weights[`${layer}.weight_ih_l0`], weights[`${layer}.bias_ih_l0`], input),
        multiply(weights[`${layer}.weight_hh_l0`], weights[`${layer}.bias_hh_l0`], state),
      );
      state = new Float32Array(width);
      for (let i = 0; i < width; i++) {
        const write = sigmoid(gates[i]);
        const keep = sigmoid(gates[width + i]);
        const candidate = Math.tanh(gates[2 * width + i]);
        const show = sigmoid(gates[3 * width + i]);
        memory[i] = keep * memory[i] + write * candidate;
        state[i] = show * Math.tanh(memory[i]);
      }
      return state;
    });
  }

  // ---- The two networks. `network` is "black_box" or "proxy".

  // Reads the words in both directions, and pools the states into one vector by attention.
  function read(network, words) {
    const tokens = ["[CLS]", ...words.flatMap((word) => word.tokens), "[SEP]"];
    const embeddings = weights["black_box.embeddings.weight"]; // The proxy shares them.
    const inputs = tokens.map((token) =>
      layerNorm(`${network}.reader.norm.0`, embeddings[tokenNumbers.get(token)]),
    );
    const forwards = lstm(`${network}.reader.forwards`, inputs);
    const backwards = lstm(`${network}.reader.backwards`, [...inputs].reverse()).reverse();
    const states = forwards.map((state, i) => add(state, backwards[i]));
    const scores = states.map((state) => linear(`${network}.reader.attention`, tanh(state))[0]);
    const attention = softmax(scores);
    return states.map((state, i) => state.map((value) => attention[i] * value)).reduce(add);
  }

  // The probabilities of one to five stars.
  function rate(network, vector) {
    const hidden = tanh(linear(`${network}.head.2`, tanh(vector)));
    return softmax(linear(`${network}.head.5`, hidden));
  }

  function sliceOf(vector, concept) {
    const start = concepts.indexOf(concept) * sliceWidth;
    return vector.subarray(start, start + sliceWidth);
  }

  // The interchange intervention: `base`, with the concept's slice taken from `source`.
  // A smaller `count` copies only the first numbers of the slice.
  function swap(base, source, concept, count = sliceWidth) {
    const swapped = base.slice();
    sliceOf(swapped, concept).set(sliceOf(source, concept).subarray(0, count));
    return swapped;
  }

  // The probability of each value of a concept, as CPM_HI's probe reads it from the slice.
  function probe(vector, concept) {
    const hidden = tanh(linear("proxy.probe.1", sliceOf(vector, concept)));
    return softmax(linear("proxy.probe.4", hidden));
  }

  return { UNKNOWN, splitIntoWords, read, rate, swap, probe };
})();
