# The ledger's rules for the CMIC paper. entry.py explains the keys.
# In `passes`, `mean` is ours over the seeds, and `low` and `high` are the ends of its interval.

departures:
  - &clusters The paper leaves the clustering's settings open; these are ours.
  - &defaults The classifiers have scikit-learn's defaults, and the split is ours.
  - &logistic On Bank the causes are chosen by a logistic score, in place of SELF.
  - &flips The paper gives no recipe for a flip; this one is ours.
  - &lambda λ is the synthetic study's.

shared: # an entry takes these keys with `<<`, and may replace any of them
  - &real
    chapter: cmic/bank-and-divorce
    datasets: [bank, divorce]
    departures: [*clusters, *defaults, *logistic]
  - &meanings
    <<: *real
    rule: "Only their length can be compared: a cause's mean number of conditions is within a
      factor of two."
    passes: published / 2 <= mean <= published * 2
    compare: meaning_lengths
    digits: 1
  - &graphs
    <<: *real
    rule: SELF's mean number of direct causes is within a factor of two of the number of relevant
      concepts in Table 5.
    passes: published / 2 <= mean <= published * 2
    compare: cause_counts
    digits: 1
    departures:
      - *clusters
      - *defaults
      - SELF predicts a node by its commonest value, and not by boosted trees.
  - &ari
    chapter: cmic/synthetic-study
    compare: rand_indices
    digits: 3
    departures: [*clusters]

entries:
  Table 1. What earlier methods do:
    chapter: cmic/concepts-graphs-effects
    rule: A comparison in words. Quoted.
  Table 2. The synthetic concepts:
    chapter: cmic/synthetic-study
    rule: Our generator's ranges equal the published ones.
    passes: largest_difference == 0
    compare: concept_ranges
    departures: ["The last row, printed as A3, is read as A4."]
  Table 3. The classifiers' F1:
    <<: *real
    rule: Our mean is within 0.05 of the published F1.
    passes: abs(mean - published) <= 0.05
    compare: f1_scores
    departures: [*defaults]
  Table 4. Running time:
    <<: *real
    rule: The whole interval is no slower than the published time.
    passes: high <= published
    compare: running_times
    digits: 1
    departures: ["Another machine: CPU seconds on one core, averaged over the classifiers."]
  Table 5. The concepts' effects:
    <<: *real
    rule: Clusters cannot be matched one for one, so we compare the size of each column's strongest
      effect. Our mean is within 0.1 of it.
    passes: abs(mean - published) <= 0.1
    compare: strongest_effects
    departures:
      - *clusters
      - *defaults
      - *logistic
      - Effects adjust for the confounders jointly, where Equation 5 multiplies marginals.
  Table 6. The flip test:
    <<: *real
    rule: The per cent of predictions changed, averaged over as many leading causes as the paper
      lists, is within 10 points.
    passes: abs(mean - published) <= 10
    compare: flip_rates
    digits: 1
    departures: [*clusters, *defaults, *logistic, *flips]
  Table 7. The concepts' meanings on Bank:
    <<: *meanings
    datasets: [bank]
    departures: [*clusters, *lambda, *logistic]
  Table 8. The concepts' meanings on Divorce:
    <<: *meanings
    datasets: [divorce]
    departures: [*clusters, *lambda]

  Figure 1. The three steps:
    chapter: cmic/concepts-graphs-effects
    rule: A diagram. Redrawn from a real fit.
  Figure 2. A graph with a back door:
    chapter: cmic/concepts-graphs-effects
    rule: A diagram. Redrawn.
  Figure 3. The synthetic study's graph:
    chapter: cmic/synthetic-study
    rule: A diagram. Redrawn.
  Figure 4. ARI against biclustering:
    <<: *ari
    rule: The paper gives no number. CMIC's lead in mean best ARI has an interval above zero.
    passes: low > 0
    expected: above 0
    variants: {published: CMIC less biclustering, large_m: CMIC with a large m less biclustering}
    minus: biclustering
  Figure 5. The graphs on Bank:
    <<: *graphs
    datasets: [bank]
  Figure 6. The graphs on Divorce:
    <<: *graphs
    datasets: [divorce]

  Claim 1. CMIC extracts high-quality concepts:
    <<: *ari
    rule: The planted concepts' mean best ARI is 0.8 or more.
    passes: mean >= 0.8
    expected: high
    variants: {published: CMIC, large_m: CMIC with a large m, default: Our default}
  Claim 2. No classifier has all of the true labels' concepts:
    <<: *real
    rule: Of the classifiers, the share that lack a direct cause of the true labels is 1.
    passes: mean == 1
    compare: missed_causes
    expected: "1"
  Claim 3. Better classifiers have effects nearer the true labels':
    <<: *real
    rule: Over both tables' classifiers, the correlation of F1 with the mean distance from the true
      labels' effects has an interval below zero.
    passes: high < 0
    compare: f1_against_distance
    expected: below 0
  Claim 4. Flipping a relevant concept changes predictions:
    <<: *real
    rule: "Flipping a direct cause changes more predictions than flipping another concept: the
      difference, in points, has an interval above zero."
    passes: low > 0
    compare: flips_beyond_control
    expected: above 0
    departures: [*clusters, *defaults, *logistic, *flips, The paper has no such control.]
  Claim 5. On Bank, older clients with no housing loan say yes after a long call:
    <<: *real
    rule: In most seeds, a cause that raises the true labels names age, housing and duration.
    passes: mean > 0.5
    compare: named_columns
    columns: [age, housing, duration]
    expected: found
    departures: [*clusters, *logistic]
