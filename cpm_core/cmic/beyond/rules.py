"""`concepts="rules"`: rules found by asking the model. It is the default if there is a model.

Real rows cannot tell a column from those that go with it, so the search runs on probes: real rows
with half of their cells replaced. Each column first gets a step or a curve of its own. Conditions
are then joined only if an experiment, which switches them one by one, confirms it.
"""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import logit

from cpm_core.cmic.beyond.candidates import MAX_CONDITIONS, BinnedTable, CandidateRule
from cpm_core.cmic.beyond.inputs import FitInputs
from cpm_core.cmic.beyond.observed import RuleSet, most_related
from cpm_core.cmic.columns import Column, Table, read_table
from cpm_core.cmic.conditions import Condition, Interval, Rule, interval_of_run
from cpm_core.cmic.regression import fit_additive

_PROBES = (3000, 5000)  # Four for each row, within these limits.
_CLASSES_ON_ALL_PROBES = 4
_FEWEST_FOR_A_CLASS = 800
_KNOTS = 8
_ROWS_TESTED = 400
_ROWS_PASSED = 3  # The most searched rows that a threshold may move past.
_MOST_MERGED = 6  # Each pair costs an experiment.
_LEAST_INTERACTION = 0.2  # As a share of what the weakest condition does.
_LEAST_LOG_ODDS = 1.0  # Of an interaction in labels, which thresholding alone can imitate.
_LABEL_FACTOR = 4  # Labels say less than numbers, so a term must explain more of them.


@dataclass(frozen=True)
class Finding:
    rule: Rule
    shape: str = ""  # "step", "curve" or "interaction". A curve's rule is its best split in two.


def curve_basis(column: Column) -> list[np.ndarray]:
    """Their weighted sums are the curves: lines through knots, or a height for each category."""
    basis = [column.missing]
    if column.kind == "category":
        basis += [column.values == code for code in column.common_levels(least_rows=3)]
    elif len(finite := np.unique(column.values[np.isfinite(column.values)])):
        knots = np.unique(np.quantile(finite, np.linspace(0, 1, _KNOTS), method="nearest"))
        basis += [np.nan_to_num(np.interp(column.values, knots, y)) for y in np.eye(len(knots))]
    return [vector.astype(float) for vector in basis if vector.any()][1:]  # One is the intercept.


def rules_from_probes(inputs: FitInputs, searched: np.ndarray, most: int) -> list[Finding]:
    """At most `most` findings. Every cell of a probe comes from the sample's `searched` rows."""
    rows = inputs.rows[searched]
    rng = np.random.default_rng(0)  # One table gives one set of rules, whatever the seed.
    left_out = {*inputs.unread, *inputs.together.restated}
    # No possible row tells a column from its copy, but a model may name the one that it takes.
    taken = inputs.model.names if inputs.model else []
    for group in inputs.together.things:
        others = {name for name in group.columns if str(name) not in taken}
        if 0 < len(others) < len(group.columns) and group.columns[0] not in inputs.unread:
            left_out = left_out - set(group.columns) | others
    names = [name for name in inputs.varying if name not in left_out]
    if not names:
        return []
    count = int(np.clip(4 * len(rows), *_PROBES))
    chance = np.ones(len(rows))
    if inputs.output.classes:  # Each class starts equally many probes, so that a rare one is seen.
        labels = inputs.output.as_node(inputs.targets[rows])
        chance /= np.bincount(labels)[labels]
    starts = rng.choice(rows, count, p=chance / chance.sum())
    sources = {inputs.together.groups[name].columns[0]: starts.copy() for name in names}
    for source in sources.values():
        donors = np.resize(rng.permutation(rows), count // 2)
        source[rng.permutation(count)[: count // 2]] = donors
    probes = inputs.together.donated(inputs.frame, starts, sources)

    table = read_table(probes, {name: inputs.sample[name].kind for name in names})
    targets = inputs.ask(probes)
    outcomes = np.argsort(-targets.sum(axis=0), kind="stable")[:most].tolist()
    size = max(_FEWEST_FOR_A_CLASS, _CLASSES_ON_ALL_PROBES * count // len(outcomes))
    findings: list[Finding] = []
    for done, outcome in enumerate(outcomes):
        # Many classes share the work: each is searched in its own probes and some of the others'.
        some = np.sort(np.argsort(rng.random(count) - targets[:, outcome] / 2)[:size])
        binned = BinnedTable({name: column.take(some) for name, column in table.items()})
        known = [one.rule.holds(binned.table) for one in findings]
        known = most_related(known, targets[some, outcome])
        search = _ProbedRuleSet(inputs, probes.iloc[some], binned, targets[some], outcome, known)
        for term, shape in search.findings((most - len(findings)) // (len(outcomes) - done)):
            findings.append(Finding(binned.readable(term), shape))
    # Probes can meet conditions that no real row combines, and then there is nothing to compare.
    return [f for f in dict.fromkeys(findings) if 0 < f.rule.holds(inputs.sample).mean() < 1]


def without_overlaps(findings: list[Finding], table: Table) -> list[Finding]:
    """Beside "age ≤ 12", another rule's "age ≥ 12" starts at the next value."""
    conditions = [c for one in findings for c in one.rule.conditions if isinstance(c, Interval)]
    upper_ends = {(one.column, one.high) for one in conditions if one.low < one.high}

    def moved(one: Condition) -> Condition:
        if not isinstance(one, Interval) or (one.column, one.low) not in upper_ends:
            return one
        values = table[one.column].values
        above = values[(values > one.low) & (values <= one.high)]
        return replace(one, low=float(str(above.min()))) if len(above) else one

    rules = [Rule(tuple(map(moved, one.rule.conditions))) for one in findings]
    return [
        replace(one, rule=rule) if rule.holds(table).any() else one
        for one, rule in zip(findings, rules, strict=True)
    ]


def with_exact_thresholds(finding: Finding, inputs: FitInputs, searched: np.ndarray) -> Finding:
    """Move each threshold to the nearby value of the sample at which the model's answer jumps.

    The `searched` rows may lack that value, so that the search gives "age ≥ 66" for "age ≥ 65".
    """
    members = inputs.rows[searched[finding.rule.holds(inputs.sample)[searched]]][:_ROWS_TESTED]

    def exact(condition: Condition) -> Condition:
        if not isinstance(condition, Interval) or condition.low >= condition.high:
            return condition
        name = condition.column
        column = inputs.sample[name]
        values, rows = np.unique(column.values, return_index=True)
        values, rows = values[~np.isnan(values)], rows[~np.isnan(values)]
        seen = np.sort(column.values[searched[~column.missing[searched]]])
        # The range is values[cuts[0] : cuts[1]].
        cuts = np.flatnonzero(condition.holds(column)[rows])[[0, -1]] + [0, 1]
        for i in np.flatnonzero((cuts > 0) & (cuts < len(values))):
            reach = np.searchsorted(seen, values[cuts[i]]) + [-_ROWS_PASSED - 1, _ROWS_PASSED]
            low, high = np.searchsorted(values, seen.take(reach, mode="clip"))
            near = np.arange(min(low, cuts[i] - 1), max(high, cuts[i]) + 1)
            jumps = np.abs(np.diff(inputs.sweep(members, name, inputs.rows[rows[near]]), axis=0))
            if jumps.any():
                cuts[i] = near[1:][np.argmax(jumps.sum(axis=1) / (1 + abs(near[1:] - cuts[i])))]
        if cuts[0] >= cuts[1]:
            return condition
        first, last = cuts[0], cuts[1] - 1
        return interval_of_run(name, condition.is_date, values, first, last, condition.or_missing)

    if finding.shape == "curve" or not len(members):
        return finding
    return Finding(Rule(tuple(map(exact, finding.rule.conditions))), finding.shape)


class _ProbedRuleSet(RuleSet):
    """Steps, curves and interactions for one `outcome` of the model's answers to the `probes`."""

    def __init__(
        self,
        inputs: FitInputs,
        probes: pd.DataFrame,
        binned: BinnedTable,
        targets: np.ndarray,
        outcome: int,
        known: list[np.ndarray],
    ) -> None:
        answers = targets[:, outcome]
        numeric = not inputs.output.classes
        self.is_probability = numeric and answers.min() >= 0 and answers.max() <= 1
        self.margin = np.abs(answers - answers.round()).min(where=answers % 1 > 0, initial=0.01) / 2
        super().__init__(binned, self._on_scale(answers), numeric, known)
        self.least_explained *= 1 if numeric else _LABEL_FACTOR
        self.groups = [inputs.together.groups[name] for name in binned.names]
        edited = partial(inputs.together.donated, probes)
        self.ask = lambda rows, cells: inputs.ask(edited(rows, cells))[:, outcome]

    def findings(self, most: int) -> list[tuple[CandidateRule, str]]:
        """The largest terms and their shapes. Several that overlap on one column make one curve."""
        terms = self._terms(most)
        if all(term.heights is None for term in terms):
            plain = self._plainest(terms, most)
            if plain is not terms and all(any(f is r for f in self._confirmed(r)) for r in plain):
                terms = plain
        weights = self._fit(terms).weights[1 + len(self.known) :]
        sizes = np.abs(weights) * [self.binned.values(term).std() for term in terms]
        kept: list[tuple[CandidateRule, str]] = []
        for term in (terms[i] for i in np.argsort(-sizes, kind="stable")):
            alike = [other for other in terms if other.conditions.keys() == term.conditions.keys()]
            graded = len(alike) > 2 or any(other.heights is not None for other in alike)
            shape = "interaction" if len(term.conditions) > 1 else "curve" if graded else "step"
            shown = [self.binned.members(k) for k, _ in kept if any(k is other for other in alike)]
            overlapping = any((rows & self.binned.members(term)).any() for rows in shown)
            if not shown or shape == "step" or (shape == "interaction" and not overlapping):
                kept.append((term, shape))
        return kept[:most]

    def _on_scale(self, answers: np.ndarray) -> np.ndarray:
        """Log-odds for a probability, since the sigmoid alone makes all columns interact."""
        ends = (self.margin, 1 - max(self.margin, 1e-15))
        return logit(answers.clip(*ends)) if self.is_probability else answers

    def _terms(self, most: int) -> list[CandidateRule]:
        terms = self._grown([], self._singles, most)
        terms = self._grown(terms, self._interactions, most)
        for _ in range(0 if self.numeric else most):
            merged = self._merged(terms)
            if merged is None:
                break
            terms = self._grown(merged, self._interactions, most)
        return terms

    def _grown(
        self, terms: list[CandidateRule], propose: Callable, most: int
    ) -> list[CandidateRule]:
        """Add the best term that `propose(terms)` offers, for as long as one matters."""
        for _ in range(most):
            best = self._best(propose(terms), terms)
            if best is None or not self._improves(terms, best):
                break
            terms = self._revised([*terms, best], best.conditions)
        return self._revised(terms, range(len(self.binned.names)))

    def _merged(self, terms: list[CandidateRule]) -> list[CandidateRule] | None:
        """`terms` with two joined into one, if that fits as well and the model confirms it.

        In a label, two large steps can imitate "this and that", so no added term would show it.
        """
        allowed = self._loss(terms) + self.least_explained / _LABEL_FACTOR
        rules = [term for term in terms if term.heights is None][:_MOST_MERGED]
        for pair in combinations(rules, 2):
            size = sum(len(term.conditions) for term in pair)
            joined = CandidateRule(pair[0].conditions | pair[1].conditions)
            others = [term for term in terms if all(term is not one for one in pair)]
            # Several steps on one column are a curve, and its last step is no condition.
            in_others = any(joined.conditions.keys() & term.conditions.keys() for term in others)
            if in_others or len(joined.conditions) < size or size > MAX_CONDITIONS:
                continue
            for form in self._confirmed(joined):
                if self._loss([*others, form]) < allowed:
                    return [*others, form]
        return None

    def _singles(self, others: list[CandidateRule], j: int | None = None) -> list[CandidateRule]:
        """A step and a curve for column `j`, or else for each of the two most promising."""
        search = self._search(self._fit(others))
        steps = search.extensions(CandidateRule(), 2 if j is None else len(self.binned.names))
        options = []
        for step in (step for step in steps if j is None or j in step.conditions):
            options.append(search.sharpen(step))
            basis = curve_basis(self.binned.table[self.binned.names[next(iter(step.conditions))]])
            if len(basis) > 1:
                terms = [*basis, *self.known, *map(self.binned.values, others)]
                fit = fit_additive(terms, self.target, self.numeric)
                heights = fit.weights[1 : 1 + len(basis)] @ np.array(basis)
                cost = len(basis) * math.log(len(heights)) / 2
                options.append(CandidateRule(step.conditions, heights=heights, curve_cost=cost))
        return options

    def _interactions(self, terms: list[CandidateRule]) -> list[CandidateRule]:
        """Once two columns are in, what they do together shows in neither. So start from each."""
        search = self._search(self._fit(terms))
        stems = [CandidateRule(term.conditions) for term in terms if len(term.conditions) < 3]
        rules = [rule for stem in stems for rule in search.extensions(stem, 1)]
        rules = sorted(rules, key=lambda rule: -rule.score)[:2] + search.best_rules()[:1]
        return [*rules, *map(search.refine, rules[:1])]

    def _revised(self, terms: list[CandidateRule], columns: Collection[int]) -> list[CandidateRule]:
        """Newest first, choose each term on these `columns` again, then keep or drop it."""
        for i, term in reversed(list(enumerate(terms))):
            if not term.conditions.keys().isdisjoint(columns):
                others = terms[:i] + terms[i + 1 :]
                if len(term.conditions) == 1:
                    rivals = self._singles(others, *term.conditions)
                else:
                    rivals = [self._search(self._fit(others)).refine(term)]
                best = self._best(rivals, others, term) or term
                kept = self._improves(others, best)
                terms = [*terms[:i], best, *terms[i + 1 :]] if kept else others
        return terms

    def _best(
        self, options: list[CandidateRule], others: list[CandidateRule], *rivals: CandidateRule
    ) -> CandidateRule | None:
        """The best option that the model confirms, if it beats no term at all, or the `rivals`."""
        to_beat = self._loss([*others, *rivals])
        losses = np.array([self._loss([*others, option]) for option in options])
        for i in np.argsort(losses, kind="stable")[: (losses < to_beat).sum()]:
            if forms := list(self._confirmed(options[i])):
                return min(forms, key=lambda f: self._loss([*others, f])) if forms[1:] else forms[0]
        return None

    def _improves(self, terms: list[CandidateRule], term: CandidateRule) -> bool:
        return self._matters(term, self._fit([*terms, term]), self._fit(terms))

    def _confirmed(self, rule: CandidateRule) -> Iterator[CandidateRule]:
        """`rule`, and it with some conditions reversed, as far as an experiment confirms them.

        The same probes are asked with every combination of the conditions on and off.
        """
        size = len(rule.conditions)
        if size == 1:
            yield rule
        are_apart = len({self.groups[j] for j in rule.conditions}) == size > 1
        if not are_apart or any(condition.rows.all() for condition in rule.conditions.values()):
            return
        rng = np.random.default_rng(0)
        corners = np.array(list(product([0, 1], repeat=size)))
        cells = {}
        for (j, condition), on in zip(rule.conditions.items(), corners.T, strict=True):
            sides = [np.flatnonzero(condition.rows == side) for side in (False, True)]
            donors = np.array([rng.choice(side, _ROWS_TESTED) for side in sides])
            cells[self.binned.names[j]] = donors[on].ravel()
        rows = np.tile(rng.choice(len(self.target), _ROWS_TESTED), len(corners))
        answers = self.ask(rows, cells).reshape(*[2] * size, -1)
        for axes in (np.flatnonzero(corner).tolist() for corner in corners):
            form = self.binned.reversed(rule, [list(rule.conditions)[axis] for axis in axes])
            if form is not None and self._confirms(np.flip(answers, tuple(axes))):
                yield form

    def _confirms(self, answers: np.ndarray) -> bool:
        """Whether all conditions push one way, and together do more than they do apart.

        `answers` has an axis (off, on) for each condition, and then one for the probes.
        """
        scaled = self._on_scale(answers)
        joint = _interaction(scaled)
        sign = np.sign(joint.mean())
        # What each condition does where all the others hold.
        steps = [np.diff(scaled, axis=axis) for axis in range(answers.ndim - 1)]
        pushes = sign * np.array([step.reshape(-1, _ROWS_TESTED)[-1] for step in steps])
        large = abs(joint.mean()) > _LEAST_INTERACTION * pushes.mean(axis=1).min()
        if not large or not all(_is_clear(change, scaled) for change in [sign * joint, *pushes]):
            return False
        if self.numeric:  # A probability may add up on its own scale, too.
            return _is_clear(np.abs(_interaction(answers)), answers)
        shares = (answers.sum(axis=-1, keepdims=True) + 0.5) / (_ROWS_TESTED + 1)
        return bool(sign * _interaction(logit(shares))[0] > _LEAST_LOG_ODDS)


def _interaction(answers: np.ndarray) -> np.ndarray:
    """The difference of differences, over every axis but the last. It is 0 if effects add up."""
    return answers if answers.ndim == 1 else _interaction(answers[1] - answers[0])


def _is_clear(changes: np.ndarray, answers: np.ndarray) -> bool:
    """Whether the mean is above zero by three standard errors, and by more than rounding."""
    chance = 3 * changes.std() / math.sqrt(len(changes))
    return bool(changes.mean() > chance + 1e-6 * np.abs(answers).max())
