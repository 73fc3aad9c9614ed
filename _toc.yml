format: jb-book
root: book/intro
parts:
  - caption: Start here
    chapters:
      - file: book/play
  - caption: "Text: Causal Proxy Models"
    chapters:
      - file: book/text/tour
      - file: book/text/counterfactuals
      - file: book/text/cebab
      - file: book/text/black_box
      - file: book/text/cpm_in
      - file: book/text/cpm_hi
      - file: book/text/laptop
  - caption: "Tables: CMIC"
    chapters:
      - file: book/cmic/concepts-graphs-effects
      - file: book/cmic/synthetic-study
      - file: book/cmic/bank-and-divorce
      - file: book/cmic/when-the-explanation-is-wrong
      - file: book/cmic/rules-on-real-tables
  - caption: Reference
    chapters:
      - file: book/reference/commands
      - file: book/reference/proxy
      - file: book/reference/cmic
      - file: book/reference/records
      - file: book/reference/bibliography
