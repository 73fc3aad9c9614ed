# The ledger's rules for the CPM paper. entry.py explains the keys.

departures:
  - &recipe The black boxes are our own, and all models are trained briefly. In most of them the
    lower blocks are not trained. The LSTM uses MiniLM's word vectors, and masks its padding.
  - &sources CPM_HI swaps in the mean of several sources, where the paper uses one source.
  - &baselines The baselines are our own implementations. Their reference page says how we read
    each description.
  - &best BEST_CEBaB is the best score among seven baselines that use no pairs. CausaLM does not
    apply to our LSTM, so there ours is the best of the other six.
  - &gpt3 GPT-3 cannot be run, because its weights were never published and its maker has retired
    it. Our Editor uses a small open language model, and its scores are never shown as GPT-3's.
  - &sentence We use a sentence of our own. The paper only looks at the colours, so the measure is
    ours too. A result for one sentence has no interval.

shared: # an entry takes these keys with `<<`, and may replace any of them
  - &table
    rule: Our score is within 0.05 of the published one.
    within: [published - 0.05, published + 0.05]
    better: lower
    for_metric: {Macro-F1: {better: higher}}
    compare: published_cells
    table: "{number}"
    more_rows: [] # pairs and methods that the paper does not print. They and MiniLM are context.
    departures: [*recipe]
    command: cpm reproduce table{number}
  - &attribution
    chapter: results/attribution
    rule: On BERT, a higher share of each slice's attribution falls in its own concept's clause.
      Scores spread at random would put a quarter there.
    above: 0 # the first share minus the second
    compare: attribution_shares
    departures: [*recipe, *sentence]
    command: cpm reproduce table{number}
  - &prompt
    chapter: results/benchmark
    rule: This figure is an example. Our editor builds prompts of the same form.
    departures: [*gpt3]
  - &claim
    rule: "{quantity} is above {threshold}. The interval is a paired one."
    above: threshold
    compare: claim_cases
    expected: above {threshold}
    claimed_for: [BERT, RoBERTa, GPT-2, LSTM] # another model is shown, and decides nothing
    departures: [*recipe]
    command: cpm reproduce {results} && cpm reproduce {results} --paired

entries:
  Table 1. The benchmark:
    <<: *table
    chapter: results/benchmark
    concludes: proxies beat every baseline, and do best with human pairs
    tested_by: [Claim 1, Claim 2]
    more_rows:
      - [sampled, Editor]
      - [human, Editor]
      - [human, CPM_HI with the mean of sources]
      - [human, plus]
      - [sampled, plus]
      - [spliced, plus]
      - [none, Splice]
      - [human, Splice with plus]
      - [none, No effect]
    departures: [*recipe, *baselines, *best, *gpt3]
  Table 2. The task's macro-F1:
    <<: *table
    concludes: proxies keep the task's F1
    tested_by: [Claim 3]
    chapter: results/self-explanation
  Table 3. Self-explanation:
    <<: *table
    concludes: a proxy explains itself better than it explains the black box
    tested_by: [Claim 4]
    chapter: results/self-explanation
    departures: [*recipe, *sources]
  Table 4. Which loss makes attributions follow concepts:
    <<: *attribution
    concludes: the interchange loss makes attributions follow concepts
    sides: # each is a variant of CPM_HI, and a moment of its training
      Interchange alone against the probe alone: [[no_probe, kept], [no_interchange, kept]]
      Interchange alone against the black box: [[no_probe, kept], [no_probe, black box]]
  Table 5. CEBaB's size:
    concludes: the data sets have these sizes
    chapter: text/cebab
    rule: The counts are equal. No record holds the number of training texts, so the chapter
      counts those.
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
    chapter: results/benchmark
    more_rows: [[none, CONEXP], [none, TCAV], [none, ConceptSHAP], [none, CausaLM]]
    departures:
      - *recipe
      - *baselines
      - We add the four other methods behind BEST_CEBaB. Our CausaLM does not apply to the LSTM.
  Table 7. More baselines:
    <<: *table
    concludes: proxies beat every baseline
    tested_by: [Claim 1]
    chapter: results/benchmark
    departures:
      - *recipe
      - *baselines
      - Our Random draws one training text, as Equation 11 says. The published scores match those of
        the black box's mean output.
  Table 8. Ablations of CPM_HI:
    <<: *table
    concludes: CPM_HI needs the interchange loss, and gains a little from the probe's
    tested_by: [Claim 5, Claim 10]
    chapter: results/ablations
    departures: [*recipe, *sources]
  Table 9. Ways to choose a source:
    <<: *table
    concludes: random sources fail
    tested_by: [Claim 6]
    chapter: results/ablations
  Table 10. CPM_HI's attributions:
    <<: *attribution
    concludes: CPM_HI's attributions follow concepts
    sides: {CPM_HI against the black box: [["", kept], ["", black box]]}
  Table 11. Attributions during training:
    <<: *attribution
    concludes: attributions come to follow concepts during training
    sides: {The proxy kept against its first epoch: [["", kept], ["", first epoch]]}

  Figure 1. The causal model and the losses:
    chapter: text/counterfactuals
    rule: This figure is a diagram. We draw its causal model again, and give it as a program.
  Figure 2. The site's layer and width:
    concludes: these are the best layers and widths
    chapter: results/ablations
    rule: The setting that the paper found best beats the best of our other settings. So its dev L2
      minus the other's is below 0. The interval is a paired one.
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
      - We have not run block 2 of the paper's transformers, or blocks 4 and 6 of BERT.
    command: cpm reproduce figure2
  Figure 3. A prompt made of human pairs: *prompt
  Figure 4. A prompt made of sampled pairs: *prompt
  Figure 5. Debiasing:
    concludes: debiasing weakens the food correlation by more than half
    tested_by: [Claim 7]
    chapter: results/debiasing
    rule: Our correlation is within 0.05 of the published one, and a percentage within 10 points.
    within: [published - 0.05, published + 0.05]
    for_metric:
      percent_change_corr_food: {within: [published - 10, published + 10], better: lower}
    compare: published_cells
    table: fig5
    departures:
      - *recipe
      - *sources
      - The published correlations are read from the authors' released plots.
    command: cpm reproduce figure5
  Figure 6. Learning curves:
    concludes: the errors fall during training
    chapter: results/ablations
    rule: We have no published numbers for this figure. So the rule is that BERT's dev error is
      lower at the last check of training than at the first.
    below: 0 # the last error minus the first
    compare: learning_curves
    departures:
      - *recipe
      - Our run lasts two epochs, and its learning rate falls to zero. So its curves may level off
        for that reason alone.
    command: cpm reproduce figure6

  Claim 1. Proxies beat every baseline:
    <<: *claim
    chapter: results/benchmark
    claim: baselines # its name in the chapters, and in runs/claims.py, which has its threshold
    quantity: The closest baseline's error minus the proxy's
    results: table1 table7
    departures:
      - *recipe
      - *sources
      - *baselines
      - *gpt3
      - A baseline is compared with a proxy only if both explain the same black box. RoBERTa and
        GPT-2 have more than one, so there a proxy may miss some baselines, though never the two
        learners. Each line names the closest baseline that took part. Where Table 7 has a better
        one, the margin is too wide. RoBERTa's Approx with human pairs, for example, has a cosine
        and a NormDiff a few hundredths below those of Approx with no pairs.
  Claim 2. Human pairs beat sampled ones:
    <<: *claim
    chapter: results/benchmark
    claim: human
    quantity: L2 with sampled pairs minus L2 with human ones
    results: table1
  Claim 3. Proxies keep the task's F1:
    <<: *claim
    chapter: results/self-explanation
    claim: f1
    quantity: The proxy's macro-F1 minus the black box's
    results: table2
  Claim 4. A proxy explains itself better than it explains the black box:
    <<: *claim
    chapter: results/self-explanation
    claim: self
    quantity: L2 in explaining the black box minus L2 in explaining itself
    results: table3
  Claim 5. CPM_HI needs the interchange loss:
    <<: *claim
    chapter: results/ablations
    claim: interchange
    quantity: L2 without that loss minus L2 with it
    results: table8
  Claim 6. Random sources fail:
    <<: *claim
    chapter: results/ablations
    claim: sources
    quantity: L2 with a random source minus L2 with a labelled one
    results: table9
  Claim 7. Debiasing weakens the food correlation by more than half:
    <<: *claim
    chapter: results/debiasing
    claim: debiasing
    quantity: The share of the correlation that is removed
    claimed_for: [BERT]
    results: table1
  Claim 8. Counterfactual texts barely help S-Learner:
    chapter: results/benchmark
    rule: Its L2 with no pairs minus its L2 with human pairs is below 0.05. The interval is a
      paired one.
    below: 0.05
    compare: l2_gaps
    runs: [[s_learner, none], [s_learner, human]] # a method, its pairs and any variant
    expected: below 0.05
    claimed_for: [BERT, RoBERTa, GPT-2, LSTM]
    departures: [*recipe, *baselines]
    command: cpm reproduce table1
  Claim 9. CPM_HI explains itself better than CPM_IN does:
    <<: *claim
    chapter: results/self-explanation
    quantity: On human pairs, CPM_IN's L2 minus CPM_HI's
    compare: l2_gaps
    runs: [[in, human], [hi, human]]
    self_explanation: true
    departures: [*recipe, *sources]
    command: cpm reproduce table3
  Claim 10. The probe's loss brings a small but consistent gain:
    <<: *claim
    chapter: results/ablations
    quantity: L2 without that loss minus L2 with it
    compare: l2_gaps
    runs: [[hi, human, no_probe], [hi, human]]
    departures:
      - *recipe
      - The rule asks only for a gain, of any size. On RoBERTa ours is far larger than the paper's.
    command: cpm reproduce table8
  Claim 11. GPT-3 with human examples is about as good as a proxy:
    chapter: results/benchmark
    rule: Testing this claim would need GPT-3.
    compare: never_run
    expected: about equal
    departures: [*gpt3]
