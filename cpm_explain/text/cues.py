"""What may move a model: words, patterns and topics, screened on some of the texts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, zip_longest

import numpy as np
from scipy.special import logit
from sklearn.linear_model import Ridge
from sklearn.preprocessing import MultiLabelBinarizer

from cpm_explain.models.text.answers import SCORE, Answers
from cpm_explain.models.text.model import TextModel
from cpm_explain.reports.privacy import FEWEST_ROWS
from cpm_explain.text import words
from cpm_explain.text.summary import PATTERN, WORDS

CONTROL_EDITS = 20
ABOVE_CONTROL = 2  # A cue must move the model this many times as far as an ordinary word does,
LEAST_SHARE = 0.02  # and by this share of the range of its answers.
_SHRINKAGE = 8.0  # Less would fill the list with words that two or three texts happen to have.
_MOST_TRIED = 60
_GLANCES = 5  # times as many words get a single edit, to choose those
_TRIAL_EDITS = 5
_HOST_LEVELS = (0.5, 0.35, 0.65)  # as shares of the range of the answers
_COMMONEST = 10  # words that are tried in any case, since no regression sees an effect both ways
_GOES_WITH = 0.5  # in standard deviations of the answers
_EXPLAINS = 0.25

Pair = tuple[str, str]  # a text without the cue, and with it


@dataclass(eq=False)
class Cue:
    name: str
    kind: str
    remove: Callable[[str], str]
    holders: list[str]  # the texts that have it
    members: list[str] = field(default_factory=list)
    trials: list[Pair] = field(default_factory=list)  # its edits among the screening texts

    def deletions(self, among: Iterable[str]) -> Iterator[Pair]:
        held = set(self.holders)
        pairs = ((self.remove(text), text) for text in among if text in held)
        return (pair for pair in pairs if pair[0].strip() and pair[0] != pair[1])

    def additions(self, hosts: Iterable[str], generator: np.random.Generator) -> Iterator[Pair]:
        """Only a word can be added."""
        held = set(self.holders)
        for text in hosts if self.kind == WORDS else ():
            if text not in held:
                yield text, words.with_word(text, self.name, self.holders[0], generator.random())


class Budget:
    """Asks the models about edits, until they have been asked about `most` texts."""

    def __init__(self, models: Sequence[TextModel], most: int) -> None:
        self.models = models
        self.most = most
        self.asked: set[str] = set()
        self.answers: list[Answers] = []

    @property
    def left(self) -> int:
        return self.most - len(self.asked)

    def read(self, texts: Sequence[str]) -> list[str]:
        """Ask about these, and return the ones that every model answered."""
        self.asked.update(texts)
        self.answers = [model.ask(list(texts)) for model in self.models]
        return [text for text in texts if all(text in one.table.index for one in self.answers)]

    def spend(self, wanted: Sequence[list[Pair]], calls: int) -> list[list[Pair]]:
        """The pairs that `calls` pay for, taken from each list in turn."""
        new: dict[str, None] = {}
        for pair in (pair for turn in zip_longest(*wanted) for pair in turn if pair):
            needed = dict.fromkeys(text for text in pair if text not in self.asked)
            if len(new) + len(needed) <= min(calls, self.left):
                new |= needed
        self.read(list(new))
        known = set.intersection(*(set(one.table.index) for one in self.answers))
        return [[pair for pair in pairs if known.issuperset(pair)] for pairs in wanted]

    def log_odds(self, texts: Sequence[str]) -> np.ndarray:
        """Every model's answers side by side, on a scale on which effects roughly add up."""
        return np.hstack(
            [
                one.of(texts) if one.kind == SCORE else logit(one.of(texts).clip(1e-3, 1 - 1e-3))
                for one in self.answers
            ]
        )


@dataclass(frozen=True)
class Screened:
    promising: list[Cue]  # the most promising first
    ordinary: list[Cue]  # words whose deletion is a control edit
    fair_names: set[str]  # the words that do not merely go with the answer


def all_cues(texts: list[str]) -> list[Cue]:
    """The words and patterns that enough texts share for a report to name them."""
    by_text = {text: words.distinct_words(text) for text in texts}
    cues = {
        word: Cue(word, WORDS, partial(words.without_word, word=word), [])
        for word in words.shared_words(by_text.values())
    }
    for text, own in by_text.items():
        for word in own & cues.keys():
            cues[word].holders.append(text)
    patterns = [
        Cue(name, PATTERN, partial(words.without_pattern, name=name), []) for name in words.PATTERNS
    ]
    for cue in patterns:
        cue.holders = [text for text in texts if cue.remove(text) != text]
    return [*cues.values(), *(cue for cue in patterns if len(cue.holders) >= FEWEST_ROWS)]


def screen(
    cues: list[Cue], texts: list[str], budget: Budget, generator: np.random.Generator
) -> Screened:
    """Regress the answers to `texts` on the cues, and try a few edits of the likeliest."""
    has = MultiLabelBinarizer(classes=texts, sparse_output=True)
    chosen = set(texts)
    table = has.fit_transform([chosen.intersection(cue.holders) for cue in cues]).T.astype(float)
    outputs = budget.log_odds(texts)
    scale = np.where(outputs.std(axis=0) > 0, outputs.std(axis=0), 1)
    outputs = (outputs - outputs.mean(axis=0)) / scale
    weights = np.abs(np.atleast_2d(Ridge(_SHRINKAGE).fit(table, outputs).coef_)).max(axis=0)
    counts = np.ravel(table.sum(axis=0))
    gaps = np.abs(table.T @ outputs).max(axis=1) / (counts * (1 - counts / len(texts))).clip(1)

    def moved(pairs: list[Pair]) -> float:
        before, after = (budget.log_odds([pair[side] for pair in pairs]) for side in (0, 1))
        # Over one more than their number, so that a single edit counts for less than several.
        return np.abs((after - before) / scale).sum(axis=0).max() / (len(pairs) + 1)

    # A model that is sure of a text hides a deletion, so words are also added where it is unsure.
    main = outputs[:, outputs.std(axis=0).argmax()]
    levels = main.min() + np.ptp(main) * np.array(_HOST_LEVELS)
    hosts = list(dict.fromkeys(texts[np.abs(main - level).argmin()] for level in levels))
    most = np.clip(budget.left // (6 * _TRIAL_EDITS), _COMMONEST, _MOST_TRIED)
    by_weight = np.argsort(-weights, kind="stable")
    added = {n: list(cues[n].additions(hosts, generator)) for n in by_weight[: _GLANCES * most]}
    glances = budget.spend([pairs[:1] for pairs in added.values()], budget.left // 6)
    hopes = {n: moved(pairs) + weights[n] for n, pairs in zip(added, glances, strict=True)}
    likeliest = [*by_weight[: most // 3], *sorted(hopes, key=lambda n: -hopes[n])]
    commonest = np.argsort(-counts, kind="stable")[:_COMMONEST]
    patterns = [n for n, cue in enumerate(cues) if cue.kind == PATTERN]
    tried = list(dict.fromkeys([*list(dict.fromkeys(likeliest))[:most], *patterns, *commonest]))
    others = [n for n in by_weight[len(cues) // 2 :] if cues[n].kind == WORDS and n not in tried]
    # Drawn as often as they are written, since that is the word that an edit is likely to meet.
    drawn = sorted(others, key=lambda n: generator.exponential() / len(cues[n].holders))
    ordinary = [cues[n] for n in drawn[:CONTROL_EDITS]]

    wanted = []
    for n in tried:
        additions = added.get(n, [])
        deletions = list(islice(cues[n].deletions(texts), _TRIAL_EDITS - len(additions)))
        wanted.append([*deletions[:1], *additions, *deletions[1:]])
    controls, *trials = budget.spend([control_edits(ordinary, texts), *wanted], budget.left // 3)
    for n, pairs in zip(tried, trials, strict=True):
        cues[n].trials = pairs
    moves = dict(zip(tried, map(moved, trials), strict=True))
    if len(ordinary) < _TRIAL_EDITS:  # Nearly every word was tried, so the quieter half will serve.
        ordinary = [cues[n] for n in sorted(tried, key=moves.__getitem__)[: len(tried) // 2]]
    floor = max(moved(controls), LEAST_SHARE)
    promising: list[Cue] = []
    for n in sorted(tried, key=lambda n: -moves[n] - weights[n]):
        is_new = not any(words.overlap(cues[n].name, other.name) for other in promising)
        if moves[n] > floor and is_new:
            promising.append(cues[n])
    fair_names = {
        cue.name
        for n, cue in enumerate(cues)
        if cue.kind == WORDS
        and (gaps[n] < _GOES_WITH or moves.get(n, weights[n]) > _EXPLAINS * gaps[n])
    }
    return Screened(promising, ordinary, fair_names)


def control_edits(ordinary: list[Cue], texts: list[str]) -> list[Pair]:
    each = CONTROL_EDITS // max(len(ordinary), 1) or 1
    return [pair for cue in ordinary for pair in islice(cue.deletions(texts), each)]
