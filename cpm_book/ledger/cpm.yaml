# The ledger's rules for the CPM paper. entry.py explains the keys.

departures:
  - &recipe The black boxes are our own, and all models are trained briefly. In most of them the
    lower blocks are not trained. The LSTM uses MiniLM's word vectors, and masks its padding.
  - &sources Here CPM_HI swaps in the mean of several sources, where the paper uses one source.
  - &baselines The baselines are our own implementations. Their reference page says how we read
    each description.
  - &best BEST_CEBaB is the best score among seven baselines that use no pairs. CausaLM does not
    apply to our LSTM, so there ours is the best of the other six.
  - &gpt3 GPT-3 cannot be run, because its weights were never published and its maker has retired
    it. Our Editor is a small open model. It is fine-tuned on all the pairs and writes many rewrites,
    where GPT-3 saw a few pairs and wrote one. Its scores are never shown as GPT-3's.
  - &sentence We use a sentence of our own. The paper only looks at the colours, so the measure is
    ours too. A result for one sentence has no interval, so we judge it on each seed.

shared: # an entry takes these keys with `<<`, and may replace any of them
  - &table
    rule: The tolerance is {tolerance}.
    tolerance: 0.05
    paper_seeds: 3
    better: lower
    meant_to_fail: [] # methods
    computed_as: {} # a method, and the other definition that its published scores come from
    for_metric: {Macro-F1: {better: higher}}
    compare: published_cells
    table: "{number}"
    more_rows: [] # pairs and methods that the paper does not print. They and MiniLM are context.
    departures: [*recipe]
    command: cpm reproduce table{number}
  - &attribution
    rule: We measure, on BERT, the share of each slice's attribution that falls in its own concept's
      clause. Scores spread at random would put a quarter there. A line matches if its first share
      is the higher.
    how: The share of the absolute values in example_attribution that falls in each concept's own
      clause of the first example, averaged over the concepts. A seed's figure is the first share
      minus the second.
    above: 0 # the first share minus the second
    compare: attribution_shares
    departures: [*recipe, *sentence]
    command: cpm reproduce table{number}
  - &prompt
    chapter: &editor results/benchmark#the-editor-figures-3-and-4
    rule: This figure is an example. Our editor builds prompts of the same form, if you give it a
      language model to prompt.
    departures: [*gpt3]
  - &claim
    rule: "{quantity}: a line matches if that is above {threshold}."
    how: "{quantity}. Each error is a mean over the test pairs, of {arrays}."
    arrays: test_effect
    above: threshold
    compare: claim_cases
    expected: above {threshold}
    claimed_for: [BERT, RoBERTa, GPT-2, LSTM] # another model is shown, and decides nothing
    departures: [*recipe, *sources]
    command: cpm reproduce {results} && cpm reproduce {results} --paired

entries:
  Table 1. The benchmark:
    <<: *table
    chapter: &scores results/benchmark#direction-and-size-tables-1-6-and-7
    concludes: proxies beat every baseline, and do best with human pairs
    tested_by: [Claim 1, Claim 2]
    reason: On GPT-2 the error of CPM_HI with one source varies greatly between seeds. Two of them drew a
      source with a wrong label. Averaging many sources closes much of the gap.
    more_rows:
      - [sampled, Editor]
      - [human, Editor]
      - [human, CPM_HI with the mean of sources]
      - [human, plus]
      - [sampled, plus]
      - [spliced, plus]
      - [none, Splice]
      - [human, Combined]
      - [none, No effect]
    departures: [*recipe, *baselines, *best, *gpt3]
  Table 2. The task's macro-F1:
    <<: *table
    concludes: proxies keep the task's F1
    tested_by: [Claim 3]
    departures:
      - *recipe
      - On GPT-2 our brief training lowers CPM_HI's macro-F1. The chapter shows longer runs.
    chapter: &f1 results/self-explanation#is-it-still-a-good-classifier-table-2
  Table 3. Self-explanation:
    <<: *table
    concludes: a proxy explains itself better than it explains the black box
    tested_by: [Claim 4]
    chapter: &self results/self-explanation#explaining-itself-table-3
  Table 4. Which loss makes attributions follow concepts:
    <<: *attribution
    chapter: &words results/attribution#the-paper-s-tables-4-and-10
    concludes: the interchange loss makes attributions follow concepts
    sides: # each is a variant of CPM_HI, and a moment of its training
      Interchange alone against the probe alone: [[no_probe, kept], [no_interchange, kept]]
      Interchange alone against the black box: [[no_probe, kept], [no_probe, black box]]
  Table 5. CEBaB's size:
    concludes: the data sets have these sizes
    chapter: text/cebab#the-paper-s-table-5
    rule: A line matches if the counts are equal. The chapter counts the training texts.
    how: The length of dev_id, or training_pairs in record.json.
    within: [published, published]
    compare: dataset_sizes
    cells: # the published row and column, and the pairs of a run that has our count
      Dev texts: [CEBaB (all), n_dev, human]
      Human training pairs: [CEBaB (paired human), n_train, human]
      Sampled training pairs: [CEBaB (paired sampling), n_train, sampled]
    command: cpm reproduce table1
  Table 6. The CEBaB benchmark's baselines:
    <<: *table
    concludes: proxies beat every baseline
    tested_by: [Claim 1]
    chapter: *scores
    paper_seeds: 5
    more_rows: [[none, CONEXP], [none, TCAV], [none, ConceptSHAP], [none, CausaLM]]
    departures:
      - *recipe
      - *baselines
      - We add the four other methods behind BEST_CEBaB. Our CausaLM does not apply to the LSTM.
  Table 7. More baselines:
    <<: *table
    concludes: proxies beat every baseline
    tested_by: [Claim 1]
    chapter: *scores
    computed_as: {Random: Random as the mean output}
    departures:
      - *recipe
      - *baselines
      - Equation 11 defines Random by one training text, and those lines have no verdict. We judge
        the black box's mean output in its place. We chose that reading because it gives the
        published scores, so its agreement is no test of the paper.
  Table 8. Ablations of CPM_HI:
    <<: *table
    concludes: CPM_HI needs the interchange loss, and gains a little from the probe's
    tested_by: [Claim 5, Claim 10]
    chapter: &losses results/ablations#at-full-size-table-8
    meant_to_fail: [CPM_HI without L_HI, CPM_HI random init, CPM_HI no training]
    for_metric: {Macro-F1: {better: higher, meant_to_fail: [CPM_HI random init]}}
  Table 9. Ways to choose a source:
    <<: *table
    concludes: random sources fail
    tested_by: [Claim 6]
    chapter: &choice results/ablations#sources-table-9
    meant_to_fail: [CPM_HI random source]
  Table 10. CPM_HI's attributions:
    <<: *attribution
    chapter: *words
    concludes: CPM_HI's attributions follow concepts
    sides: {CPM_HI against the black box: [["", kept], ["", black box]]}
  Table 11. Attributions during training:
    <<: *attribution
    chapter: results/attribution#as-training-goes-on-table-11
    concludes: attributions come to follow concepts during training
    sides: {The proxy kept against its first epoch: [["", kept], ["", first epoch]]}

  Figure 1. The causal model and the losses:
    chapter: text/counterfactuals#how-a-review-comes-to-be
    rule: This figure is a diagram. We draw its causal model again, and give it as a program.
  Figure 2. The site's layer and width:
    concludes: these are the best layers and widths
    chapter: results/ablations#where-to-swap-and-how-much-figure-2
    rule: We take the dev L2 of the setting that the paper found best, minus that of the best of our
      other settings. A line matches if that is below 0.
    how: The mean L2 error, over the dev pairs, of dev_effect in one record minus that in the other.
    below: 0
    compare: sweep_points
    expected: below 0
    best_points: # the paper gives them in words
      bert: [site=10, slice_width=192]
      roberta: [site=8, slice_width=192]
      gpt2: [site=12, slice_width=192]
      lstm: [slice_width=64]
    departures:
      - *recipe
      - Each setting is trained briefly, and scored on dev. The paper's caption says test.
      - We also try BERT's blocks 9 and 11, where the paper tries only even ones.
      - Any point that we lack is in the table of missing runs, below.
    command: cpm reproduce figure2
  Figure 3. A prompt made of human pairs: *prompt
  Figure 4. A prompt made of sampled pairs: *prompt
  Figure 5. Debiasing:
    concludes: debiasing weakens the food correlation by more than half
    tested_by: [Claim 7]
    chapter: &debiasing results/debiasing#the-paper-s-experiment-figure-5
    rule: The tolerance is 0.05 for a correlation, and 10 points for a percentage.
    tolerance: 0.05
    meant_to_fail: []
    computed_as: {}
    for_metric: {percent_change_corr_food: {tolerance: 10, better: lower}}
    compare: published_cells
    table: fig5
    departures:
      - *recipe
      - *sources
      - The published correlations are read from the authors' released plots.
    command: cpm reproduce figure5
  Figure 6. Learning curves:
    concludes: the errors fall during training
    chapter: results/ablations#how-long-to-train-figure-6
    rule: We have no published numbers for this figure. A line matches if BERT's dev error is lower
      at the last check of training than at the first.
    how: The first and the last of the checks under history, in record.json.
    below: 0 # the last error minus the first
    compare: learning_curves
    departures:
      - *recipe
      - Our run lasts two epochs, and its learning rate falls to zero. So its curves may level off
        for that reason alone.
    command: cpm reproduce figure6

  Claim 1. Proxies beat every baseline:
    <<: *claim
    chapter: &claims results/benchmark#two-claims
    claim: baselines # its name in the chapters, and in runs/claims.py, which has its threshold
    quantity: The closest baseline's error minus the proxy's
    results: table1 table7
    departures:
      - *recipe
      - *sources
      - *baselines
      - *gpt3
      - The claim is about the paper's baselines, so our Editor takes no part in it. With human pairs
        it has lower errors than both proxies, as Table 1 shows.
      - A baseline is compared with a proxy only if both explain the same black box. RoBERTa and
        GPT-2 have more than one, so there a proxy may miss some baselines, though never the two
        learners. Each line names the closest baseline that took part. Where Table 7 has a better
        one, the margin is too wide. RoBERTa's Approx with human pairs, for example, has a cosine
        and a NormDiff a few hundredths below those of Approx with no pairs.
  Claim 2. Human pairs beat sampled ones:
    <<: *claim
    chapter: *claims
    claim: human
    quantity: L2 with sampled pairs minus L2 with human ones
    results: table1
  Claim 3. Proxies keep the task's F1:
    <<: *claim
    chapter: *f1
    claim: f1
    quantity: The proxy's macro-F1 minus the black box's
    how: "{quantity}: of test_proxy and of test_black_box, against test_label."
    results: table2
    departures: [*recipe]
  Claim 4. A proxy explains itself better than it explains the black box:
    <<: *claim
    chapter: *self
    claim: self
    quantity: L2 in explaining the black box minus L2 in explaining itself
    arrays: &itself test_effect. In explaining itself, the base's output and the truth come from test_proxy
    results: table3
  Claim 5. CPM_HI needs the interchange loss:
    <<: *claim
    chapter: *losses
    claim: interchange
    quantity: L2 without that loss minus L2 with it
    results: table8
  Claim 6. Random sources fail:
    <<: *claim
    chapter: *choice
    claim: sources
    quantity: L2 with a random source minus L2 with a labelled one
    arrays: test_effect_random_source and of test_effect_single_source
    results: table9
    departures: [*recipe]
  Claim 7. Debiasing weakens the food correlation by more than half:
    <<: *claim
    chapter: *debiasing
    claim: debiasing
    quantity: The share of the correlation that is removed
    how: One minus the ratio of two correlations with the food's label in test_concepts. They are
      those of the last column of test_debiased, and of test_black_box.
    claimed_for: [BERT]
    results: table1
  Claim 8. Counterfactual texts barely help S-Learner:
    chapter: results/benchmark#the-baselines
    rule: A line matches if its L2 with no pairs minus its L2 with human pairs is below 0.05.
    how: The mean L2 error, over the test pairs, of test_effect in one record minus that in the other.
    below: 0.05
    compare: l2_gaps
    runs: [[s_learner, none], [s_learner, human]] # a method, its pairs and any variant
    expected: below 0.05
    claimed_for: [BERT, RoBERTa, GPT-2, LSTM]
    departures: [*recipe, *baselines]
    command: cpm reproduce table1
  Claim 9. CPM_HI explains itself better than CPM_IN does:
    <<: *claim
    chapter: *self
    quantity: On human pairs, CPM_IN's L2 in explaining itself minus CPM_HI's
    compare: l2_gaps
    runs: [[in, human], [hi, human]]
    self_explanation: true
    arrays: *itself
    command: cpm reproduce table3
  Claim 10. The probe's loss brings a small but consistent gain:
    <<: *claim
    chapter: *losses
    quantity: L2 without that loss minus L2 with it
    compare: l2_gaps
    runs: [[hi, human, no_probe], [hi, human]]
    departures:
      - *recipe
      - *sources
      - The rule asks only for a gain, of any size. On RoBERTa ours is far larger than the paper's.
    command: cpm reproduce table8
  Claim 11. GPT-3 with human examples is about as good as a proxy:
    chapter: *editor
    rule: Testing this claim would need GPT-3.
    compare: never_run
    expected: about equal
    departures: [*gpt3]
