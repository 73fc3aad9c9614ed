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
  - caption: "Text: the paper's results"
    chapters:
      - file: book/results/benchmark
      - file: book/results/self-explanation
      - file: book/results/ablations
      - file: book/results/attribution
      - file: book/results/debiasing
  - caption: "Tables: CMIC"
    chapters:
      - file: book/cmic/concepts-graphs-effects
      - file: book/cmic/three-steps
      - file: book/cmic/synthetic-study
      - file: book/cmic/bank-and-divorce
      - file: book/cmic/when-the-explanation-is-wrong
      - file: book/cmic/rules-on-real-tables
  - caption: Beyond the papers
    chapters:
      - file: book/beyond/plus
      - file: book/beyond/bounds
      - file: book/beyond/splice
      - file: book/beyond/rewriter
      - file: book/beyond/two-papers
      - file: book/beyond/one-row
      - file: book/beyond/four-explanations
  - caption: Your own model
    chapters:
      - file: book/own/table
      - file: book/own/text
      - file: book/own/explainer
  - caption: For auditors
    chapters:
      - file: book/audit/ledger
      - file: book/audit/errata
      - file: book/audit/cards
  - caption: For instructors
    chapters:
      - file: book/teaching/plans
      - file: book/teaching/running
      - file: book/teaching/new-chapter
  - caption: Reference
    chapters:
      - file: book/teaching/glossary
      - file: book/reference/commands
      - file: book/reference/explain-table
      - file: book/reference/review-table
      - file: book/reference/explain-text
      - file: book/reference/reports
      - file: book/reference/files
      - file: book/reference/proxy
      - file: book/reference/baselines
      - file: book/reference/compare
      - file: book/reference/cmic
      - file: book/reference/records
      - file: book/reference/code
      - file: book/reference/bibliography
