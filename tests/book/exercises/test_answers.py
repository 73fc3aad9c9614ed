"""Every exercise passes a right answer in another style, and fails its near misses."""

import math
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from itertools import combinations, product
from pathlib import Path
from statistics import fmean

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.linalg import norm
from scipy.spatial import distance
from scipy.special import expit, log_softmax, xlogy
from scipy.stats import chi2_contingency, wasserstein_distance
from sklearn.metrics import adjusted_rand_score, f1_score, jaccard_score
from torch.nn import functional as F

from cpm_book.datasets.synthetic import lender
from cpm_book.exercises.checker import CORRECT, WRONG, Check

ROOT = Path(__file__).parents[3]


def but(function, **change):
    """The right answer below, with one of its choices made wrongly."""
    return lambda *arguments: function(*arguments, **change)


def gradients(gradient, blank, x, steps, count=None, size=np.array):
    points = np.linspace(blank, x, 2 * (count or steps) + 1)[1::2]
    return pd.Series(sum(map(gradient, points)) * size(x - blank) / len(points))


def conexp(outputs, labels, old, new, average="mean"):
    means = pd.DataFrame(outputs).groupby(labels).agg(average)
    return means.loc[new] - means.loc[old]


def icace(estimates, truths, average=fmean, cosine=distance.cosine):
    errors = {"l2": distance.euclidean, "cos": cosine, "diff": lambda a, b: abs(norm(a) - norm(b))}
    return {name: average([*map(error, estimates, truths)]) for name, error in errors.items()}


def cross_entropy(logits, ratings, average=np.mean):
    return -average(np.take_along_axis(log_softmax(logits, 1), ratings[:, None], 1), axis=0)


def bound(errors, level, new=1):
    enough = (e for n, e in enumerate(sorted(errors), 1) if n / (len(errors) + new) >= level)
    return next(enough, math.inf)


def sampled(labels, most=1):
    for (i, one), (j, other) in product(enumerate(labels), repeat=2):
        changed = [name for name, _ in one.items() - other.items()]
        if 1 <= len(changed) <= most:
            yield [np.int64(i), j, changed[0]]


def adjusted(frame, concept, others, outcome="yes", arms=(1, 0), fill=None):
    means = frame.pivot_table(outcome, others, concept)
    gaps = (means[arms[0]] - means[arms[1]].fillna(fill or np.nan)).dropna()
    return round(np.average(gaps, weights=frame.groupby(others).size()[gaps.index]), 3)


def in_stars(frame, concept, others, fill=None):
    return adjusted(frame, concept, others, "stars", ("positive", "negative"), fill)


def front_door(frame):
    first = np.polyfit(frame["adviser"], frame["full_form"], 1)[0]
    return first * adjusted(frame, "full_form", ["adviser"])


def swap(base, source, concepts, width, fixed=None):
    own = np.arange(base.shape[1]) // (fixed or width) == concepts.numpy()[:, None]
    return np.where(own, source, base)


def smoothed(teacher, student, T=2.0, teachers_T=None):
    target = (teacher / (teachers_T or T)).softmax(-1)
    return F.kl_div((student / T).log_softmax(-1), target, reduction="batchmean").item() * T * T


def backwards(teacher, student):
    return smoothed(student, teacher)


def interchange(N, lower, upper, base, edit, source, in_slice, loss=smoothed, top=None):
    return loss(N(edit), (top or upper)(lower(base) * ~in_slice + lower(source) * in_slice))


def input_loss(N, P, base, edit, token, loss=smoothed, mimics_edit=False):
    mimic = smoothed(N(base), P(edit if mimics_edit else base))
    return np.float32(mimic + 3 * loss(N(edit), P(base, token)))


def gain(yes, rows, all_yes, all_rows, correction=False):
    outside = all_yes - yes
    table = [[yes, rows - yes], [outside, all_rows - rows - outside]]
    return chi2_contingency(table, correction).statistic / 2


def set_stability(first, second, average=np.mean):
    return average([max(Fraction(len(a & b), len(a | b)) for b in second) for a in first])


def relative(intervened, before, after, order=2, average=np.mean):
    return average(norm(intervened - after, order, 1)) / average(norm(before - after, order, 1))


def splice(words, marks, donor, place=min):
    first = place([n for n, mark in enumerate(marks) if mark], default=len(words))
    slots = enumerate([*zip(words, marks, strict=True), ("", True)])
    return (donor if n == first else word for n, (word, mark) in slots if n == first or not mark)


def true_effect(own, others):
    count = len(others)
    sums = [sum(some) for size in range(count + 1) for some in combinations(others, size)]
    return Decimal(fmean(expit(one + own) - expit(one) for one in sums))


def best_ari(planted, found, average="mean"):
    scores = [[adjusted_rand_score(one, other) for one in planted.T] for other in found.T]
    return pd.DataFrame(scores).max().agg(average)


def measured(predict, texts, edits, average="mean"):
    return pd.DataFrame(predict(edits) - predict(texts)).agg([average])


def self_score(counts, parameters=len):
    ones = counts[:, 1] > counts[:, 0]
    residuals = np.array([counts.max(1).sum(), counts[ones, 0].sum(), counts[~ones, 1].sum()])
    fit = xlogy(residuals, residuals / counts.sum()).sum()
    return round(fit - parameters(counts) * math.log(counts.sum()) / 2, 2)


def supported(rows, yeses, weigh=sum):
    kept = [(n, y) for n, y in zip(rows.tolist(), yeses.tolist(), strict=True) if min(n)]
    gaps = [weigh(n) * (Fraction(y[1], n[1]) - Fraction(y[0], n[0])) for n, y in kept]
    return sum(gaps) / sum(weigh(n) for n, _ in kept)


def direction(estimated, true, least=1):
    return fmean(a * b > 0 for a, b in zip(estimated, true, strict=True) if abs(b) >= least)


def biased(frame, ask=lender):
    answers = pd.Series(ask(frame)).mask(frame.eval("age > 60 and region == 'south'"), "no")
    return answers.str.title()


ARROWS = [("retired", "long call"), ("retired", "prediction"), ("at home", "prediction")]


# For each check, the right answer and then the near misses. A tuple holds several arguments.
def mean_edit(data, by=("concept", "value"), side="counterfactual_row"):
    edits = pd.DataFrame(data.outputs[data.pairs[side]])
    means = edits.groupby([data.pairs[name] for name in by]).transform("mean")
    found = dict(zip(data.pairs["concept"] + data.pairs["value"], means.to_numpy(), strict=True))
    return lambda texts, concept, value, outputs: pd.DataFrame(found[concept + value] - outputs)


ANSWERS = {
    "explainer.mean_edit": [
        mean_edit,
        but(mean_edit, by=["value"]),
        but(mean_edit, side="text_row"),
    ],
    "rewriter.one_or_many": [[0.45, 0.28], (0.28, 0.45), (0.45, 0.45)],
    "rewriter.answer_weights": [
        lambda shares, counts: [
            share / count / np.dot(shares, np.sign(counts))
            for share, count in zip(shares, counts, strict=True)
            for _ in range(count)
        ],
        lambda shares, counts: np.full(sum(counts), 1 / sum(counts)),
    ],
    "ablations.probe_and_swap": [(pd.Index([*"cba"]), "b"), ("A, B, C", ["A", "B"])],
    "ablations.random_source_error": [
        lambda n: round(math.sqrt(2) * (1 - 1 / n), 2),
        lambda n: math.sqrt(2) * min(1 - 1 / n, 2 / 3),
    ],
    "attribution.product_scores": [{"x1": 5, "x2": np.int8(5)}, [2, 8]],
    "attribution.integrated_gradients": [
        gradients,
        but(gradients, count=2),
        but(gradients, size=abs),
    ],
    "attribution.share_on_edit": [
        lambda scores, edited: np.average(edited, weights=abs(scores)),
        lambda scores, edited: abs(scores @ edited) / abs(scores).sum(),
    ],
    "bank_and_divorce.signed_flip": [
        lambda has, before, after: (2 * has - 1) @ (before - after) / len(has),
        lambda has, before, after: abs((2 * has - 1) @ (before - after)) / len(has),
    ],
    "bank_and_divorce.meaning_f1": [f1_score, jaccard_score],
    "bank_and_divorce.stability": [
        lambda one, run: max(jaccard_score(one, other) for other in run.T),
        lambda one, run: jaccard_score(one, max(run.T, key=lambda other: sum(one & other))),
    ],
    "benchmark.cancelling_errors": [np.array([[0.85], [1], [0.85]]), [0.85, 1, 0]],
    "benchmark.conexp": [conexp, but(conexp, average="median")],
    "benchmark.erase": [
        lambda v, d: tuple(v - d * np.linalg.lstsq(d[:, None], v)[0]),
        lambda v, d: v - d * (v @ d) / d.sum(),
        lambda v, d: v - d * abs(v @ d) / (d @ d),
    ],
    "benchmark.mean_output_effects": [
        lambda known, present: pd.DataFrame(known).mean() - pd.DataFrame(present),
        lambda known, present: np.median(known, axis=0) - present,
    ],
    "black_box.cross_entropy": [cross_entropy, but(cross_entropy, average=np.median)],
    "black_box.icace": [
        icace,
        but(icace, average=np.median),
        but(icace, cosine=lambda a, b: 1 - abs(1 - distance.cosine(a, b))),
    ],
    "black_box.best_guess": [torch.ones(1), 0.9],
    "bounds.conformal_bound": [bound, but(bound, new=0)],
    "bounds.fewest_reviews": [19.0, 18],
    "bounds.expected_error": [
        lambda guess, chances: distance.cdist([guess], np.eye(len(guess))) @ chances,
        lambda guess, chances: abs(np.eye(len(guess)) - guess).sum(1) @ chances / 2**0.5,
    ],
    "cebab.count_pairs": [
        lambda edits: np.sum([math.perm(count + 1, 2) for count in edits]),
        lambda edits: sum(math.factorial(count + 1) for count in edits),
    ],
    "cebab.sampled_by_hand": [sampled, but(sampled, most=2)],
    "cebab.share_seen": [Fraction(9, 10), 0.81],
    "concepts_graphs_effects.back_door_sum": [
        adjusted,
        lambda frame, concept, others: abs(adjusted(frame, concept, others)),
        lambda frame, concept, others: adjusted(frame, concept, others[:1]),
        lambda frame, concept, others: adjusted(frame, "insured", others),
    ],
    "concepts_graphs_effects.what_to_adjust_for": [
        (iter(["Home_Owner", "high income"]), np.array([]), {}),
        (["high_income"], [], []),
    ],
    "concepts_graphs_effects.front_door": [front_door, lambda frame: abs(front_door(frame))],
    "counterfactuals.complete_icace": [(Decimal("-0.4"), Fraction(-7, 4)), (-0.4, 1.75)],
    "counterfactuals.adjusted_difference": [in_stars, but(in_stars, fill=3)],
    "counterfactuals.ignored_concept": [("Zero", " POSITIVE "), ("zero", "negative")],
    "cpm_hi.by_hand": [torch.tensor([1.25], requires_grad=True), 1.5],
    "cpm_hi.swap": [swap, but(swap, fixed=2)],
    "cpm_hi.interchange_loss": [
        interchange,
        but(interchange, loss=backwards),
        but(interchange, top=torch.clone),
    ],
    "cpm_hi.unread_unit": [Fraction(3, 2), 1],
    "cpm_in.distillation": [smoothed, but(smoothed, teachers_T=1)],
    "cpm_in.input_loss": [
        input_loss,
        but(input_loss, loss=backwards),
        but(input_loss, mimics_edit=True),
    ],
    "cpm_in.two_editors": [torch.tensor([[0.6, 0.4]]), [0.66, 0.34]],
    "debiasing.correlations": [(pd.Series([0.866] * 2), (0.5, 1)), ([0.75] * 2, [0.5, 1])],
    "debiasing.new_threshold": [
        lambda old, new, least: pd.Series(new).nlargest(sum(old >= least)).tail(1),
        lambda old, new, least: np.quantile(new, np.mean(old < least)),
    ],
    "four_explanations.two_columns": [
        lambda none, first, second, both: Fraction(first + both - none - second, 2),
        lambda none, first, second, both: abs(first + both - none - second) / 2,
    ],
    "four_explanations.smoking": [np.int64(30), 75],
    "four_explanations.choice": [
        ("shap", "Intervention", "equation 4"),
        ("SHAP", "Equation 4", "Equation 4"),
    ],
    "laptop.merged_target": [
        lambda targets: map(fmean, targets.T),
        lambda targets: np.median(targets, axis=0),
    ],
    "laptop.scoring_vector": [lambda W, q: q[None] @ W, lambda W, q: q @ (W + W.T) / 2],
    "laptop.block_passes": [
        lambda site, texts, asked: float(site * texts + (12 - site) * (texts + asked)),
        lambda site, texts, asked: 12 * texts + (12 - site) * asked * texts,
    ],
    "one_row.two_reasons": [(True, False, np.True_), (1, 0, 0)],
    "one_row.changed_share": [
        lambda debts: round(sum(debts <= 0.4) / sum(debts <= 0.5), 2),
        lambda debts: sum(debts < 0.4) / sum(debts <= 0.5),
    ],
    "plus.mean_errors": [(0.94, Decimal("0.82")), (0.94, 0.47)],
    "plus.texts_to_send": [
        lambda pairs, new: np.unique([*np.ravel(pairs), *new]).size,
        lambda pairs, new: len({*np.ravel(pairs)}) + sum(t not in np.ravel(pairs) for t in new),
    ],
    "rules_on_real_tables.gain_from_counts": [gain, but(gain, correction=True)],
    "rules_on_real_tables.stability": [set_stability, but(set_stability, average=np.median)],
    "self_explanation.both_errors": [pd.Series({"other": 0.42, "self": 0.14}), [0.14, 0.42]],
    "self_explanation.relative_error": [
        relative,
        but(relative, order=1),
        but(relative, average=np.median),
    ],
    "self_explanation.disagreement": [
        lambda one, other: distance.hamming(one.argmax(1), other.argmax(1)),
        lambda one, other: abs(one.argmax(1) - other.argmax(1)).mean(),
    ],
    "splice.text_chances": [
        lambda odds: (sum(column) / (odds.sum() + 1) for column in odds.T),
        lambda odds: odds.sum(0) / (odds.sum() + len(odds) / 2),
    ],
    "splice.splice": [
        splice,
        but(splice, place=max),
        but(splice, place=lambda marked, default: 0 if marked else default),
    ],
    "splice.sampled_difference": [Fraction(2, 5), 0.45],
    "synthetic_study.true_effect": [true_effect, lambda own, rest: abs(true_effect(own, rest))],
    "synthetic_study.share_described": [lambda n: Fraction(1, 2**n), lambda n: 1 / (3 * n - 1)],
    "synthetic_study.mean_best_ari": [best_ari, but(best_ari, average="median")],
    "table.options": [
        (["Flagged"], pd.Index(["cancelled", "risk_score"]), "branch"),
        ("flagged", ["cancelled", "risk_score"], ["branch", "months"]),
    ],
    "text.measured_effect": [measured, but(measured, average="median")],
    "text.missing_effect": [Decimal("0.15"), -0.15],
    "three_steps.feature_score": [
        lambda members, rivals: round(
            wasserstein_distance(members, rivals) - members.var() - 0.1, 2
        ),
        lambda members, rivals: (
            np.median(abs(np.sort(members) - np.sort(rivals))) - members.var() - 0.1
        ),
    ],
    "three_steps.self_score": [self_score, but(self_score, parameters=lambda counts: 2)],
    "three_steps.legal_arrows": [nx.DiGraph(ARROWS).edges, [pair[::-1] for pair in ARROWS]],
    "three_steps.supported_effect": [supported, but(supported, weigh=min)],
    "tour.star_change": [Fraction(-8, 5), -1.4],
    "tour.right_direction": [direction, but(direction, least=0.5), but(direction, least=1.01)],
    "two_papers.food_effects": [(Fraction(13, 5), np.float32(2.6), 2), (2.6, 2.6, 2.6)],
    "two_papers.sampled_changes": [(2.0, Decimal("2.6")), (2, 3)],
    "two_papers.jaccard": [jaccard_score, f1_score],
    "when_the_explanation_is_wrong.exact_intervention": [
        lambda affluent, settled: Fraction(affluent.tolist().count(False), len(settled)),
        lambda affluent, settled: np.mean(~affluent[~settled]),
    ],
    "when_the_explanation_is_wrong.diagnosis": [
        ("Ignored", "USED", "cannot_tell"),
        ("cannot tell", "used", "cannot tell"),
    ],
    "when_the_explanation_is_wrong.biased_lender": [
        biased,
        but(biased, ask=lambda frame: np.where(frame["income"] >= 55, "yes", "no")),
    ],
}


def verdict(name, answer):
    module, check = name.split(".")
    arguments = answer if isinstance(answer, tuple) else [answer]
    return getattr(import_module(f"cpm_book.exercises.{module}"), check).verdict(*arguments)


def test_every_exercise_has_a_right_answer_and_a_near_miss():
    # A chapter from `cpm new-chapter` is its author's own, and needs no entry.
    own = {path.stem.replace("-", "_") for path in ROOT.glob("book/course/*.ipynb")}
    names = {
        f"{path.stem}.{name}"
        for path in ROOT.glob("cpm_book/exercises/[!_]*.py")
        for name, value in vars(import_module(f"cpm_book.exercises.{path.stem}")).items()
        if isinstance(value, Check) and path.stem not in own
    }
    assert names == {name for name, answers in ANSWERS.items() if len(answers) > 1}


@pytest.mark.parametrize("name", ANSWERS)
def test_another_style_passes_and_near_misses_fail(name):
    right, *near_misses = ANSWERS[name]
    assert verdict(name, right) == (CORRECT, "", "")
    for answer in near_misses:
        found = verdict(name, answer)
        assert found.status == WRONG and "rounded" not in found.difference, found
