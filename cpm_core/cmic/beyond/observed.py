"""`concepts="observed"`: the few short rules whose sum best predicts the real rows' answers.

Rules are added one at a time. After each, every earlier rule is chosen again in the light of the
others, and dropped if it no longer pays for its conditions. Nothing here is random.
"""

from functools import lru_cache

import numpy as np

from cpm_core.cmic.beyond.candidates import BinnedTable, CandidateRule, RuleSearch
from cpm_core.cmic.beyond.dense import dense_rules
from cpm_core.cmic.beyond.inputs import FitInputs
from cpm_core.cmic.conditions import Rule
from cpm_core.cmic.regression import AdditiveFit, fit_additive

# On large data almost any rule is significant. A reader's time is worth this share of the whole.
_LEAST_SHARE_EXPLAINED = 0.003
_NEARLY_EXACT = 0.1
_MOST_KNOWN = 3
_SHORTLIST = 6  # How many of a search's best rules get a closer look.


def observed_rules(inputs: FitInputs, rows: np.ndarray, most: int) -> list[Rule]:
    """From some `rows` of the sample: ranges that stand out, then rules for what those leave.

    Many classes share the `most` rules, the most frequent first, each against the rest.
    """
    table = {name: column.take(rows) for name, column in inputs.varying.items()}
    targets = inputs.targets[inputs.rows[rows]]
    dense = dense_rules(table)
    if len(dense) > most // 2:  # Keep those that go most with the prediction.
        centred = targets - targets.mean(axis=0)
        dense = sorted(dense, key=lambda r: -np.abs(r.holds(table) @ centred).max())[: most // 2]
    table = {name: column for name, column in table.items() if name not in inputs.unread} or table
    given = [rule.holds(table) for rule in dense if set(rule.columns) <= set(table)]

    binned = BinnedTable(table)
    most -= len(dense)
    rules: list[CandidateRule] = []
    outcomes = np.argsort(-targets.sum(axis=0, dtype=float), kind="stable")[:most]
    for done, target in enumerate(targets.T[outcomes].astype(float)):
        known = [*given, *most_related(list(map(binned.members, rules)), target)]
        rule_set = RuleSet(binned, target, not inputs.output.classes, known)
        rules += rule_set.grow((most - len(rules)) // (len(outcomes) - done))
    return dense + [binned.readable(rule) for rule in rules]


def most_related(terms: list[np.ndarray], target: np.ndarray) -> list[np.ndarray]:
    """The few of other classes' `terms` that go most with this class, so its search stays quick."""
    centred = target - target.mean()
    strengths = [abs(term @ centred) / max(term.std(), 1e-12) for term in terms]
    return [terms[i] for i in sorted(np.argsort(strengths, kind="stable")[-_MOST_KNOWN:])]


def _count_conditions(rules: list[CandidateRule]) -> int:
    return sum(len(rule.conditions) for rule in rules)


class RuleSet:
    """Finds the rules for one `target`, to go beside the `known` concepts in an additive model."""

    def __init__(
        self, binned: BinnedTable, target: np.ndarray, numeric: bool, known: list[np.ndarray]
    ) -> None:
        self.binned = binned
        self.target = target
        self.numeric = numeric
        self.known = known
        self._fit_of = lru_cache(64)(self._fit_afresh)  # A search asks for the same fits often.
        self.to_explain = fit_additive([], target, numeric).unexplained
        self.least_explained = _LEAST_SHARE_EXPLAINED * self.to_explain

    def grow(self, most: int) -> list[CandidateRule]:
        return self._plainest(self._add_and_revise(most), most)

    def _plainest(self, rules: list[CandidateRule], most: int) -> list[CandidateRule]:
        fit = self._fit(rules)
        if self.numeric or self.known or fit.unexplained > _NEARLY_EXACT * self.to_explain:
            return rules
        # "This or that" also has tangled forms, such as "anything, except...". The plain form wins
        # unless it is two conditions longer, and rules for "yes" win over rules for "no" likewise.
        allowed = fit.loss + self.least_explained
        for answer in (0, 1):
            plain = self._cover(self.target == answer, min(most, _count_conditions(rules)))
            as_short = _count_conditions(plain) < _count_conditions(rules) + min(len(plain), 2)
            if as_short and self._fit(plain).loss < allowed:
                rules = plain
        return rules

    def _cover(self, wanted: np.ndarray, most: int) -> list[CandidateRule]:
        """Rules that each suffice for the `wanted` answer, until they cover nearly all of it."""

        def strict(left: np.ndarray) -> RuleSearch:
            # Rows that another rule covers count a little, so that no rule is needlessly narrow.
            weights = np.stack([3.0 * left + 0.3 * wanted, 30.0 * ~wanted])
            return RuleSearch(self.binned, weights, np.subtract)

        rules: list[CandidateRule] = []
        left = wanted
        while len(rules) < most and left.sum() > 0.01 * wanted.sum():
            weights = np.stack([left, ~wanted]).astype(float)
            share = left.sum() / weights.sum()

            def enrichment(hits: np.ndarray, errors: np.ndarray, p: float = share) -> np.ndarray:
                return np.maximum(hits * (1 - p) - errors * p, 0) ** 2 / (hits + errors + 1) / p

            starts = RuleSearch(self.binned, weights, enrichment).best_rules()[:_SHORTLIST]
            best = max(map(strict(left).refine, starts), key=lambda rule: rule.score, default=None)
            if best is None or best.score <= 0:
                break
            rules.append(best)
            left = left & ~self.binned.members(best)
        for i in range(len(rules)):
            others = [self.binned.members(rule) for rule in rules[:i] + rules[i + 1 :]]
            search = strict(wanted & ~np.any(others, axis=0))
            rules[i] = search.trim(search.refine(rules[i]))
        return rules

    def _add_and_revise(self, most: int) -> list[CandidateRule]:
        rules: list[CandidateRule] = []
        for _ in range(2 * most):  # More rounds than rules: revising may free a place.
            if len(rules) == most:
                break
            before = self._fit(rules)
            found = self._search(before).best_rules()[:_SHORTLIST]
            if not found:
                break
            # The search ranks rules by an approximation. Refitting gives their true score.
            best = min(found, key=lambda rule: self._loss([*rules, rule]))
            longer = self._revise([*rules, best])
            if self._loss(longer) >= before.loss + sum(rule.cost for rule in rules) - 1e-3:
                break
            rules = longer
        return rules

    def _revise(self, rules: list[CandidateRule]) -> list[CandidateRule]:
        """Newest first, refine each rule against the others, then keep or drop it."""
        for i in reversed(range(len(rules))):
            others = rules[:i] + rules[i + 1 :]
            without = self._fit(others)
            refined = self._search(without).refine(rules[i])
            fits = [(self._fit([*others, rule]), rule) for rule in (rules[i], refined)]
            fit, rule = min(fits, key=lambda pair: round(pair[0].loss + pair[1].cost, 3))
            kept = self._matters(rule, fit, without)
            rules = [*rules[:i], rule, *rules[i + 1 :]] if kept else others
        return rules

    def _matters(self, rule: CandidateRule, fit: AdditiveFit, without: AdditiveFit) -> bool:
        """Whether the fit with `rule` pays for its conditions, and explains enough more."""
        pays = without.loss - fit.loss > rule.cost
        return pays and without.unexplained - fit.unexplained > self.least_explained

    def _search(self, fit: AdditiveFit) -> RuleSearch:
        total = fit.curvature.sum()
        gradient = fit.gradient - fit.curvature * fit.gradient.sum() / max(total, 1e-300)
        damping = fit.curvature[0] if self.numeric else 1.0  # About that of one row.

        def gain(slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
            # What one Newton step on the new rule's weight would add to the log-likelihood.
            spread = curvature * (1 - curvature / max(total, 1e-300)) + damping
            # A condition and its opposite gain the same. Prefer the one that raises.
            return np.where(slope > 0, 1, 1 - 1e-5) * slope**2 / (2 * spread)

        return RuleSearch(self.binned, np.stack([gradient, fit.curvature]), gain)

    def _fit(self, rules: list[CandidateRule]) -> AdditiveFit:
        return self._fit_of(tuple(rules))

    def _fit_afresh(self, rules: tuple[CandidateRule, ...]) -> AdditiveFit:
        concepts = [*self.known, *map(self.binned.values, rules)]
        return fit_additive(concepts, self.target, self.numeric)

    def _loss(self, rules: list[CandidateRule]) -> float:
        return round(self._fit(rules).loss + sum(rule.cost for rule in rules), 3)
