# The ledger's rules for the CMIC paper. entry.py explains the keys. An interval is cut to the range
# `possible`, and `quantity` names what a cell holds.

departures:
  - &clusters The paper does not give the clustering's settings, so we chose them.
  - &defaults The classifiers have scikit-learn's default settings, except that the tree and the
    forest weight the classes equally, and on Bank the SVM counts a buyer twice.
    We chose the split, and left out Bank's month and day.
  - &gaussian We read Equation 3 as a linear function with Gaussian noise.
  - &chosen We chose by the paper's results on Bank, so a match there is no evidence for it.
  - &flips The paper does not say how to flip a concept, so we chose a way.
  - &lambda We use the same λ as in the synthetic study.

shared: # an entry takes these keys with `<<`, and may replace any of them
  - &real
    datasets: [bank, divorce]
    possible: [0, .inf]
    departures: [*clusters, *defaults, *gaussian, *chosen]
  - &meanings
    <<: *real
    rule: We can compare only the length of the meanings. A line matches if the mean number of
      conditions for a cause is within a factor of two of the paper's.
    how: The mean number of conditions in the meanings of the direct causes.
    quantity: conditions in a meaning
    possible: [1, .inf]
    within: [published / 2, published * 2]
    compare: meaning_lengths
    digits: 1
  - &graphs
    <<: *real
    rule: A line matches if our mean number of direct causes is within a factor of two of the
      number of relevant concepts in Table 5.
    how: The number of edges into the prediction, in the graph of the variant published.
    quantity: direct causes
    within: [published / 2, published * 2]
    compare: cause_counts
    digits: 1
  - &ari
    chapter: cmic/synthetic-study#step-1-are-the-concepts-found
    how: Each planted concept's best adjusted Rand index with a found one, averaged. The planted
      concepts are the array truth, and the found ones are the array of each variant.
    possible: [-1, 1]
    compare: rand_indices
    digits: 3
    departures: [*clusters]

entries:
  Table 1. What earlier methods do:
    chapter: cmic/concepts-graphs-effects#three-steps
    rule: This table is a comparison in words. We quote it.
  Table 2. The synthetic concepts:
    concludes: these are the planted concepts
    chapter: cmic/synthetic-study#the-planted-truth
    rule: A line matches if our generator's ranges equal the published ones.
    within: [0, 0] # the largest difference
    compare: concept_ranges
    departures: ["The last row, printed as A3, is read as A4."]
  Table 3. The classifiers' F1:
    <<: *real
    chapter: cmic/bank-and-divorce#the-classifiers-table-3
    concludes: the classifiers reach these scores
    rule: A line matches if our mean is within 0.05 of the published F1.
    how: The F1 of the array predictions against labels, on the rows held_out.
    quantity: F1
    possible: [0, 1]
    within: [published - 0.05, published + 0.05]
    better: higher
    compare: f1_scores
    departures: [*defaults, *chosen]
  Table 4. Running time:
    <<: *real
    chapter: cmic/bank-and-divorce#the-running-time-table-4
    concludes: CMIC runs in these times
    rule: A line matches if our time is below the published time.
    how: The seconds of the variant published, averaged over the five classifiers' records.
    below: published
    compare: running_times
    digits: 1
    departures:
      - We use another machine. Our times are CPU seconds on one core, averaged over the classifiers.
  Table 5. The concepts' effects:
    <<: *real
    chapter: &effects cmic/bank-and-divorce#the-effects-table-5
    concludes: the concepts have effects of about these sizes
    rule: Our clusters cannot be matched with the paper's, so we compare the size of the strongest
      effect in each column of the table. A line matches if our mean is within 0.1 of the paper's.
    how: The largest absolute effect of a direct cause.
    quantity: strongest effect
    possible: [0, 1]
    within: [published - 0.1, published + 0.1]
    compare: strongest_effects
    departures:
      - *clusters
      - *defaults
      - *gaussian
      - *chosen
      - We adjust for the confounders with their joint distribution. Equation 5 multiplies their
        marginal distributions.
    reason: On Bank some of our small clusters, such as the clients who bought in an earlier
      campaign, are mostly buyers. Larger clusters give effects of the paper's size, but with our
      scaling they leave some causes with no description.
  Table 6. The flip test:
    <<: *real
    chapter: &flip_test cmic/bank-and-divorce#the-flip-test-table-6
    concludes: flipping a relevant concept changes about this share of the predictions
    rule: We average the percentage of predictions that change over our strongest causes, taking as
      many as the paper lists. A line matches if that is within 10 points of the paper's.
    how: 100 times the column changed of the variant published, averaged over the strongest causes.
    quantity: per cent changed
    possible: [0, 100]
    within: [published - 10, published + 10]
    compare: flip_rates
    digits: 1
    departures: [*clusters, *defaults, *gaussian, *flips, *chosen]
    reason: On Bank our SVM relies on a success in the earlier campaign, so flipping that one concept
      changes many of its predictions.
  Table 7. The concepts' meanings on Bank:
    <<: *meanings
    chapter: &words cmic/bank-and-divorce#the-descriptions-tables-7-and-8
    concludes: the concepts have meanings of about this length
    datasets: [bank]
    departures: [*clusters, *lambda, *gaussian, *chosen]
  Table 8. The concepts' meanings on Divorce:
    <<: *meanings
    chapter: *words
    concludes: the concepts have meanings of about this length
    datasets: [divorce]
    departures: [*clusters, *lambda, *gaussian]

  Figure 1. The three steps:
    chapter: cmic/concepts-graphs-effects#three-steps
    rule: This figure is a diagram. We draw it again from a real fit.
  Figure 2. A graph with a back door:
    chapter: cmic/concepts-graphs-effects#what-is-an-effect
    rule: This figure is a diagram. We draw it again.
  Figure 3. The synthetic study's graph:
    chapter: cmic/synthetic-study#the-planted-truth
    rule: This figure is a diagram. We draw it again.
  Figure 4. ARI against biclustering:
    <<: *ari
    concludes: CMIC finds concepts better than biclustering does
    rule: The paper gives no number. A line matches if CMIC's mean best ARI minus biclustering's is
      above zero.
    above: 0
    expected: above 0
    variants:
      published: CMIC minus biclustering
      large_m: CMIC with a large m minus biclustering
      grid: The best reading in our grid minus biclustering
    minus: biclustering
  Figure 5. The graphs on Bank:
    <<: *graphs
    chapter: &causes cmic/bank-and-divorce#the-graphs-figures-5-and-6
    concludes: about this many concepts cause the prediction
    datasets: [bank]
  Figure 6. The graphs on Divorce:
    <<: *graphs
    chapter: *causes
    concludes: about this many concepts cause the prediction
    datasets: [divorce]
    departures:
      - *clusters
      - *defaults
      - *gaussian
      - We had seen one seed's count before we chose that score, so a match is no evidence.

  Claim 1. CMIC extracts high-quality concepts:
    <<: *ari
    rule: A line matches if the planted concepts' mean best ARI is above 0.8.
    above: 0.8
    expected: high
    variants:
      published: CMIC
      large_m: CMIC with a large m
      grid: The best reading in our grid
      default: Our default
    reason: A straight line cannot cut out a box in the middle of the data, and the natural set holds
      members of each concept too. No reading in our grid overcomes this.
  Claim 2. No classifier has all of the true labels' concepts:
    <<: *real
    chapter: *effects
    rule: We take the share of the classifiers that lack a direct cause of the true labels. A line
      matches if that share is 1.
    how: The share of the five classifiers whose graph lacks a direct cause of the true labels' graph.
    possible: [0, 1]
    within: [1, 1]
    compare: missed_causes
    expected: "1"
    reason: On Divorce our classifiers' predictions are nearly the true labels, so they get the same
      causes. In the paper's own Table 5, the SVM also has every cause of the true labels there.
  Claim 3. Better classifiers have effects nearer the true labels':
    <<: *real
    chapter: *effects
    rule: For each classifier on both data sets, we take its F1 and the mean distance between its
      effects and those of the true labels. The line matches if their correlation is below zero.
    how: The correlation, over ten records, of the F1 with the mean absolute difference between the
      record's effects and those in the true labels' record.
    possible: [-1, 1]
    below: 0
    compare: f1_against_distance
    expected: below 0
  Claim 4. Flipping a relevant concept changes predictions:
    <<: *real
    chapter: *flip_test
    rule: We take the percentage of predictions that change on flipping a direct cause, minus that on
      flipping another concept. A line matches if that is above zero. A seed has no figure if every
      concept is a direct cause.
    how: 100 times the mean of the column changed over the direct causes, minus that over the other
      concepts, averaged over the five classifiers' records.
    possible: [-100, 100]
    above: 0
    compare: flips_beyond_control
    expected: above 0
    departures: [*clusters, *defaults, *gaussian, *flips, The paper has no such control.]
  Claim 5. On Bank, older clients with no housing loan say yes after a long call:
    <<: *real
    chapter: *words
    rule: The line matches if, in most seeds, some cause with a positive effect on the true labels
      has a rule that names age, housing and duration.
    how: 1 if the meaning of a direct cause with a positive effect names all three columns, or else 0.
    possible: [0, 1]
    above: 0.5
    compare: named_columns
    columns: [age, housing, duration]
    expected: found
    departures: [*clusters, *gaussian]
    reason: Our clusters form around categories. Equation 2 leaves out a number that varies among the
      members, so our descriptions seldom name the length of the call.
