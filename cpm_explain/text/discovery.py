"""Finding what moves a model with no labels: screened on half of the texts, proved on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering

from cpm_core.errors import InputError
from cpm_core.proxy.splice.clauses import rewrite, split
from cpm_explain.models.text.answers import Answers, refuse_constant
from cpm_explain.models.text.model import REPEATED_CALLS, TEXTS_TRIED, TextModel
from cpm_explain.options import Say
from cpm_explain.reports.privacy import FEWEST_ROWS
from cpm_explain.text import cues
from cpm_explain.text.cues import Budget, Cue, Pair
from cpm_explain.text.inputs import ABSENT
from cpm_explain.text.intervals import FEWEST_EDITS, margin
from cpm_explain.text.options import TextSettings
from cpm_explain.text.pairs import EDIT_COLUMNS
from cpm_explain.text.summary import TOPIC, WORDS, Found
from cpm_explain.text.topics import FEWEST_CLAUSES, Encoder, Topic, find_topics

PASSES = 3
MOST_CALLS = 4500
_EDITS = 30  # of one cue
_MOST_SCREENED = 1200
_MOST_BYTES = 2_000_000  # A file of long texts is sampled,
_FEWEST_KEPT = 300  # but never to fewer than this.
_MOST_PROVED = 50
_MOST_PRESSED = 10
_CALLS_A_CUE = 36
_MOST_CLAUSES = 6000
_FEWEST_TO_GROUP = 6
_LIKE_WORDS = 0.6  # the most cosine distance
_ONE_WAY = 0.8  # the mean sign, where nine in ten of a topic's texts lean one way
_LEFT_OVER = 0.15  # of a topic's effect, once the words that were found are gone
_CHECKS = 6  # edits, to measure that


@dataclass
class Discovered:
    """`edits` lead from a text without a cue to one with it. `labels` are each text's topics."""

    found: list[Found] = field(default_factory=list)
    tried: int = 0
    edits: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=EDIT_COLUMNS))
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)


@dataclass(eq=False)
class _Test:
    """A cue's edits in the second half. `signs` turn round those that should lower the answer."""

    cue: Cue
    column: str  # the class, which the first half chose
    pairs: list[Pair] = field(default_factory=list)
    signs: dict[str, float] = field(default_factory=dict)

    def edits(self) -> pd.DataFrame:
        table = pd.DataFrame(self.pairs, columns=EDIT_COLUMNS[:2])
        signs = [self.signs.get(text, 1.0) for _, text in self.pairs]
        return table.assign(
            concept=self.cue.name, base_value=ABSENT, value=self.cue.kind, sign=signs
        )


def discover(
    texts: list[str], models: Sequence[TextModel], settings: TextSettings, say: Say
) -> Discovered:
    """`texts` are in random order. The findings are the first model's, and the edits serve all."""
    most = min(PASSES * len(texts), MOST_CALLS)
    if settings.edits:
        most = len(texts) + MOST_CALLS * max(settings.edits, _EDITS) // _EDITS
    say(f"Looking for what moves the model, with at most {most:,} calls to it.")
    budget = Budget(models, most - REPEATED_CALLS)
    budget.read(texts[:TEXTS_TRIED])  # The model has had these already, and they count.
    return _Search(texts, budget, settings).run()


class _Search:
    def __init__(self, texts: list[str], budget: Budget, settings: TextSettings) -> None:
        self.budget = budget
        self.settings = settings
        self.generator = np.random.default_rng(settings.seed)
        self.notes: list[str] = []
        # Texts that differ only in capitals, spaces or signs count as one.
        keys = pd.Series(["".join(filter(str.isalnum, text.lower())) or text for text in texts])
        texts = [texts[place] for place in keys.drop_duplicates().index]
        fitting = (
            np.cumsum([len(text.encode(errors="replace")) for text in texts]) < _MOST_BYTES
        ).sum()
        self.texts = texts[: max(fitting, _FEWEST_KEPT)]
        budget.read(self.texts[:_MOST_SCREENED])
        screening = self.texts[: 2 * _MOST_SCREENED : 2]
        self.screening = budget.read(screening)
        refuse_constant(self.answers)
        rest = set(self.texts) - set(screening)
        self.proving = [text for text in self.texts if text in rest]

    @property
    def answers(self) -> Answers:
        return self.budget.answers[0]

    def run(self) -> Discovered:
        candidates = cues.all_cues(self.texts)
        if not candidates:
            return Discovered(notes=[f"No {FEWEST_ROWS} distinct texts share a word or a pattern."])
        screened = cues.screen(candidates, self.screening, self.budget, self.generator)
        topics = self._topics(screened.fair_names)
        controls = cues.control_edits(screened.ordinary, self.proving)
        (controls,) = self.budget.spend([controls], self.budget.left // 8)
        self.controls = pd.DataFrame(controls, columns=EDIT_COLUMNS[:2])
        tests = self._prove(list(map(self._topic_test, topics)), screened.promising)
        proved = {one: finding for one in tests if (finding := self._finding(one))}
        for test in self._explained_by_words(list(proved)):
            del proved[test]
        if others := [one.cue.name for one in tests if one.cue.kind == TOPIC and one not in proved]:
            self.notes.append(f"These topics were tried, and gave no finding: {', '.join(others)}.")
        found = []
        for group in self._groups(proved):
            found.append(_joined([proved[test] for test in group]))
            for test in group:
                test.cue.name = found[-1]["name"]
        found.sort(key=lambda one: -abs(one["effect"]))
        edits = [test.edits() for test in tests if test.pairs] or [Discovered().edits]
        values = {topic.name: topic.values() for topic in topics}
        labels = pd.DataFrame(values, list(self.clauses), dtype="str").fillna(ABSENT)
        return Discovered(found, len(tests), pd.concat(edits), labels, self.notes)

    @cached_property
    def _encoder(self) -> Encoder | None:
        """None if the default one cannot read these texts, or cannot be had."""
        is_default = self.settings.encoder == TextSettings.encoder
        letters = [one for text in self.texts[:_MOST_SCREENED] for one in text if one.isalpha()]
        if is_default and np.mean([one.isascii() for one in letters] or 0) < 0.8:
            self.notes.append("No topics were looked for. Add --encoder multilingual for that.")
            return None
        from cpm_core.proxy.splice.encoder import ClauseEncoder  # It imports torch.

        try:
            return ClauseEncoder(self.settings.encoder)
        except InputError:
            if not is_default:
                raise
        self.notes.append("No topics were looked for, as the encoder could not be downloaded.")
        return None

    def _topics(self, names: set[str]) -> list[Topic]:
        self.clauses = {}
        distinct: set[str] = set()
        for text in self.texts:
            if len(distinct) < _MOST_CLAUSES:
                self.clauses[text] = split(text)
                distinct.update(clause.words for clause in self.clauses[text])
        if len(distinct) < FEWEST_CLAUSES or not names or not self._encoder:
            return []
        known = [text for text in self.screening if text in self.clauses]
        seed = self.settings.seed
        return find_topics(self.clauses, self._encoder, known, self.answers, names, seed)

    def _topic_test(self, topic: Topic) -> _Test:
        def remove(text: str) -> str:
            return rewrite(self.clauses[text], dict.fromkeys(topic.clauses[text], ""))

        cue = Cue(topic.name, TOPIC, remove, list(topic.leans), topic.words)
        signs = {text: np.copysign(1, lean) for text, lean in topic.leans.items()}
        is_one_way = abs(np.mean(list(signs.values()))) > _ONE_WAY
        return _Test(cue, topic.column, signs={} if is_one_way else signs)

    def _test(self, cue: Cue) -> _Test:
        changes = self.answers.changes(pd.DataFrame(cue.trials, columns=EDIT_COLUMNS[:2]))
        column = self.answers.main_class(changes.mean(axis=0))
        return _Test(cue, self.answers.classes[column])

    def _prove(self, topics: list[_Test], promising: list[Cue]) -> list[_Test]:
        """Each cue gets a first round of edits, and a second if that may settle it."""
        most = self.settings.edits or _EDITS
        self._delete(topics, most, 1 / 6)
        # What a text says on a topic varies, so a topic needs more edits than a word does.
        changes = {test: self._changes(test) for test in topics if test.pairs}
        hopeful = [test for test, own in changes.items() if abs(own.mean()) > margin(own) / 2]
        self._delete(hopeful, 4 * most, 1 / 3)
        room = np.clip(self.budget.left // _CALLS_A_CUE, FEWEST_EDITS, _MOST_PROVED)
        tests = list(map(self._test, promising[:room]))
        self.tried = 2 * len(topics + tests)
        self._delete(tests, most, 2 / 5)
        # The second round goes first to the doubtful words that did best so far, in either half.
        doubtful = [one for one in tests if one.cue.kind == WORDS and not self._finding(one)]
        sizes = {one: abs(self._changes(one).sum()) / (len(one.pairs) + 1) for one in doubtful}
        largest = sorted(doubtful, key=lambda one: -sizes[one])
        doubtful = list(dict.fromkeys(doubtful[: _MOST_PRESSED // 2] + largest))
        self._add(doubtful[:_MOST_PRESSED], 3 * most, 4 / 5)
        self._add(doubtful[_MOST_PRESSED:], most, 2 / 3)
        return topics + tests

    def _delete(self, tests: list[_Test], most: int, share: float) -> None:
        """Give each test up to `most` deletions, for `share` of the calls that are left."""
        wanted = [list(islice(test.cue.deletions(self.proving), most)) for test in tests]
        made = self.budget.spend(wanted, int(share * self.budget.left))
        for test, pairs in zip(tests, made, strict=True):
            test.pairs = pairs

    def _changes(self, test: _Test) -> np.ndarray:
        edits = test.edits()
        column = self.answers.classes.index(test.column)
        return self.answers.changes(edits)[:, column] * edits["sign"].to_numpy()

    def _add(self, tests: list[_Test], most: int, share: float) -> None:
        """Put each word into texts that lack it. A rare one has too few to be deleted from."""
        hosts = [text for text in self.proving if text in self.budget.asked]
        wanted = []
        for test in tests:
            shuffled = (hosts[place] for place in self.generator.permutation(len(hosts)))
            additions = test.cue.additions(shuffled, self.generator)
            wanted.append(list(islice(additions, max(0, most - len(test.pairs)))))
        added = self.budget.spend(wanted, int(share * self.budget.left))
        for test, pairs in zip(tests, added, strict=True):
            test.pairs += pairs

    def _finding(self, test: _Test) -> Found | None:
        """What the edits show, if it stands clear of chance and of deleting an ordinary word."""
        if len(test.pairs) < FEWEST_EDITS:
            return None
        answers = self.answers
        edits = test.edits()
        column = answers.classes.index(test.column)
        changes = self._changes(test)
        control = answers.changes(self.controls)[:, column] if len(self.controls) else np.zeros(1)
        least = cues.LEAST_SHARE * np.ptp(answers.table[test.column])
        floor = max(cues.ABOVE_CONTROL * np.abs(control).mean(), least)
        effect = changes.mean()
        half = float(margin(changes, self.tried))
        sizes = np.abs(changes)
        is_clear = abs(effect) - half > abs(control.mean()) and abs(effect) > floor
        goes_both_ways = sizes.mean() - margin(sizes, self.tried) > floor and not is_clear
        # Deleting any clause moves most models, so for a topic only the expected direction counts.
        if not (is_clear or goes_both_ways and test.cue.kind != TOPIC):
            return None
        return {
            "name": test.cue.name,
            "kind": test.cue.kind,
            "members": test.cue.members or [test.cue.name],
            "class": test.column,
            "effect": effect,
            "low": effect - half,
            "high": effect + half,
            "moved": sizes.mean(),
            "both_ways": bool(test.signs or goes_both_ways),
            "edits": len(edits),
            **answers.flip_counts(edits, column),
        }

    def _explained_by_words(self, proved: list[_Test]) -> list[_Test]:
        """The topics whose clauses move the model only through the words that were found."""
        found = [test.cue for test in proved if test.cue.kind != TOPIC]
        topics = [test for test in proved if test.cue.kind == TOPIC]

        def without_found(text: str) -> str:
            for cue in found:
                text = cue.remove(text)
            return text

        wanted = [
            [(without_found(less), without_found(text)) for less, text in test.pairs[:_CHECKS]]
            for test in topics
        ]
        wanted = [[pair for pair in pairs if pair[0].strip()] for pairs in wanted]
        explained = []
        for test, pairs in zip(topics, self.budget.spend(wanted, self.budget.left), strict=True):
            rest = self.answers.changes(pd.DataFrame(pairs, columns=EDIT_COLUMNS[:2]))
            whole = np.abs(self.answers.changes(test.edits())).mean()
            if len(rest) and np.abs(rest).mean() < _LEFT_OVER * whole:
                explained.append(test)
        return explained

    def _groups(self, proved: dict[_Test, Found]) -> list[list[_Test]]:
        """Words that are near in meaning and act alike. All else stands alone."""
        alike = [
            test for test in proved if test.cue.kind == WORDS and not proved[test]["both_ways"]
        ]
        meanings = {}
        if len(alike) >= _FEWEST_TO_GROUP and self._encoder:
            (vectors,) = self._encoder([[test.cue.name for test in alike]])
            clustering = AgglomerativeClustering(
                None, metric="cosine", linkage="average", distance_threshold=_LIKE_WORDS
            )
            meanings = dict(zip(alike, clustering.fit_predict(vectors), strict=True))
        groups: dict[tuple, list[_Test]] = {}
        for test in sorted(proved, key=lambda test: -abs(proved[test]["effect"])):
            key = (meanings.get(test, test), test.column, proved[test]["effect"] > 0)
            groups.setdefault(key, []).append(test)
        return list(groups.values())


def _joined(members: list[Found]) -> Found:
    """One finding for like words. Their intervals hold all at once, so their mean's does too."""
    if len(members) == 1:
        return members[0]
    table = pd.DataFrame(members)
    means = table[["effect", "low", "high", "moved", "changed"]].mul(table["edits"], axis=0).sum()
    sums = table[["edits", "gained", "lost"]].sum()
    names = table["name"].tolist()
    name = ", ".join([*names[:3], *["…"] * (len(names) > 3)])
    figures = (means / sums["edits"]).to_dict() | sums.to_dict()
    return members[0] | figures | {"name": name, "members": names}
