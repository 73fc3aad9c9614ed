"""A user's human pairs as a `Corpus`, split so that no text or its twin is on two sides."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cpm_book.datasets.corpus import Corpus
from cpm_core.errors import InputError
from cpm_core.names import cell_text, choose, fold
from cpm_core.proxy.pairs import PAIR_COLUMNS, Interventions, clean_pairs, connected_groups
from cpm_explain.opening import open_source
from cpm_explain.options import Say, Settings

HELD_SHARE = 0.2  # of the groups, for each of dev and test
MAX_CHANGES = 400  # of one concept to one value
_OPTIONAL = ["split", "group", "base_value", "label", "counterfactual_label"]
_SPLITS = {"train": "train", "training": "train", "test": "test"}
_SPLITS |= dict.fromkeys(["dev", "val", "valid", "validation"], "dev")
# A corpus has a column for each concept beside these, so a concept of such a name gets another.
_TAKEN = {"id", "text", "label", "group", "split", "weight", "observed", "concept", "value"}


@dataclass(frozen=True)
class Task:
    """What explainers learn from, and are scored on.

    `outputs` is indexed by a text's id. `as_given` leads from a concept, or a (concept, value),
    in the corpus to the user's own name for it.
    """

    corpus: Corpus
    outputs: pd.DataFrame
    as_given: dict[Any, Any] = field(default_factory=dict)
    has_true_labels: bool = True
    notes: tuple[str, ...] = ()


def read_pairs(given: Any, settings: Settings, say: Say) -> pd.DataFrame:
    """The columns that a comparison reads, under their usual names, from a file or a DataFrame."""
    source = open_source(given, settings, say)
    file = source.file.with_missing([""])  # "none" and "unknown" can be values of a concept.
    present = set(map(fold, file.cells))
    names = [*PAIR_COLUMNS, *(name for name in _OPTIONAL if name in present)]
    columns = {}
    for name in names:
        column = file.column(name)
        if not isinstance(given, str | PathLike):
            columns[name] = file.cells[column]
        elif name in ("text", "counterfactual", "group"):
            columns[name] = file.text(column)
        else:
            columns[name] = file.labels(column)
    pairs = pd.DataFrame(columns).reset_index(drop=True)
    changes = len(clean_pairs(pairs).drop_duplicates(["concept", "value"]))
    if changes > MAX_CHANGES:
        raise InputError(
            f"The pairs have {changes:,} combinations of concept and value, and the limit is "
            f"{MAX_CHANGES}. Group the values into fewer, such as low, middle and high."
        )
    return pairs


def texts_of(pairs: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys([*pairs["text"], *pairs["counterfactual"]]))


def split_pairs(given: pd.DataFrame, split: str, seed: int) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The pairs with their `group` and `split`, and notes on what was left out."""
    pairs = given.assign(group=_twin_groups(given))
    notes = []
    if "split" not in pairs:
        pairs["split"] = _held_out(pairs, ["test", "dev"], seed)
    else:
        pairs["split"] = [_SPLITS[choose(name, _SPLITS, "split")] for name in pairs["split"]]
        is_training = pairs["split"] == "train"
        is_leak = is_training & pairs["group"].isin(pairs["group"][~is_training])
        is_leak |= (pairs["split"] == "dev") & pairs["group"].isin(_groups_in(pairs, "test"))
        if is_leak.any():
            notes.append(
                f"{is_leak.sum():,} pair(s) were left out of train or dev, because a later split "
                "has one of their texts, or an edit of it."
            )
        pairs = pairs[~is_leak]
        if split == "dev" and not (pairs["split"] == "dev").any():
            training = pairs[pairs["split"] == "train"]
            pairs.loc[training.index, "split"] = _held_out(training, ["dev"], seed)
            notes.append("There were no dev pairs, so a fifth of the training pairs became dev.")
    if len(_groups_in(pairs, split)) < 2:
        raise InputError(
            f"There are too few {split} pairs to score: an interval needs two that are not edits "
            "of one text. Add pairs, or put more of them in that split."
        )
    return pairs, tuple(notes)


def without_twins(corpus: Corpus, split: str) -> Corpus:
    """Without the training reviews that have a text of `split`, as a few of CEBaB's do."""
    training = pd.concat([corpus.exclusive, corpus.inclusive])
    is_twin = training["text"].map(_text_key).isin(getattr(corpus, split)["text"].map(_text_key))
    exclusive, inclusive = (
        texts[~texts["group"].isin(training["group"][is_twin])]
        for texts in (corpus.exclusive, corpus.inclusive)
    )
    return replace(corpus, exclusive=exclusive, inclusive=inclusive)


def _text_key(text: str) -> str:
    """Texts that differ only in letter case or spacing count as one."""
    return " ".join(fold(text).split())


def _groups_in(pairs: pd.DataFrame, split: str) -> np.ndarray:
    return pairs["group"][pairs["split"] == split].unique()


def _twin_groups(pairs: pd.DataFrame) -> np.ndarray:
    """A number for each pair, shared by pairs that any text or `group` joins."""
    links = pairs[["text", "counterfactual"]].map(_text_key)
    if "group" in pairs:  # A group's number joins its texts, as a shared counterfactual would.
        links = pd.concat([links, links.assign(counterfactual=pd.factorize(pairs["group"])[0])])
    return connected_groups(links)[: len(pairs)]


def _held_out(pairs: pd.DataFrame, splits: list[str], seed: int) -> pd.Series:
    """Each pair's split. However rare a change is, one group that has it is trained on."""
    shuffled = pairs.sample(frac=1, random_state=seed)
    trained = shuffled.drop_duplicates(["concept", "value"])["group"]
    groups = np.random.default_rng(seed).permutation(pairs["group"].unique())
    count = round(HELD_SHARE * len(groups))
    held = groups[~np.isin(groups, trained)][: count * len(splits)]
    split_of = {group: splits[place % len(splits)] for place, group in enumerate(held)}
    return pairs["group"].map(lambda group: split_of.get(group, "train"))


def task_of(given: pd.DataFrame, outputs: pd.DataFrame, notes: tuple[str, ...]) -> Task:
    """`given` comes from `split_pairs`. `outputs` are the model's, and are indexed by text."""
    given = given.reset_index(drop=True)
    pairs, as_given = _one_spelling(given)
    ids = pd.Series([str(number) for number in range(len(outputs))], outputs.index)
    pairs["base_id"] = pairs["text"].map(ids)
    pairs["counterfactual_id"] = pairs["counterfactual"].map(ids)
    sides = [
        pairs[[text, "group", "split", "concept", value]].set_axis(
            ["text", "group", "split", "concept", "value"], axis=1
        )
        for text, value in [("counterfactual", "value"), ("text", "base_value")]
    ]
    seen = pd.concat(sides)
    texts = seen.drop_duplicates("text").set_index("text")[["group", "split"]]
    labels = seen.groupby(["text", "concept"])["value"].first().unstack()
    true_labels = _true_labels(given, list(outputs.columns)).reindex(texts.index)
    predicted = pd.Series(outputs.to_numpy().argmax(axis=1), outputs.index)
    texts = texts.assign(id=ids, label=true_labels.fillna(predicted).astype(int))
    texts = texts.join(labels).reset_index()
    train, dev, test = (
        texts[texts["split"] == split].drop(columns="split").reset_index(drop=True)
        for split in ("train", "dev", "test")
    )
    corpus = Corpus(
        name="own",
        title="Your pairs",
        checksum="",
        concepts=tuple(labels.columns),
        classes=tuple(outputs.columns),
        exclusive=train,
        inclusive=train,
        dev=dev,
        test=test,
        given_pairs=pairs.drop(columns="split"),
    )
    return Task(corpus, outputs.set_axis(ids), as_given, bool(true_labels.notna().all()), notes)


def _one_spelling(given: pd.DataFrame) -> tuple[pd.DataFrame, dict[Any, Any]]:
    """The pairs with each concept and value as text in one spelling, and `Task.as_given`."""
    pairs = clean_pairs(given).assign(split=given["split"])
    known = Interventions.found_in(pairs)
    changes = pd.DataFrame(known.listed).iloc[known.numbers(pairs)].to_numpy()
    names = {name: f"the {name}" if name in _TAKEN else name for name in known.values}
    values = {names[concept]: listed for concept, listed in known.values.items()}
    pairs["concept"] = [names[concept] for concept in changes[:, 0]]
    pairs["value"] = changes[:, 1]
    old_values = given.get("base_value", [None] * len(given))
    pairs["base_value"] = [
        _base_value(old, new, values[concept])
        for old, concept, new in zip(old_values, pairs["concept"], pairs["value"], strict=True)
    ]
    as_given: dict[Any, Any] = {}
    for ours, theirs in zip(pairs.itertuples(), given.itertuples(), strict=True):
        as_given.setdefault(ours.concept, theirs.concept)
        as_given.setdefault((ours.concept, ours.value), theirs.value)
    return pairs, as_given


def _base_value(given: Any, new: str, values: list[str]) -> str | None:
    """The value before the edit: the one given or, of a concept's two, the other."""
    if pd.notna(given):
        spelling = {fold(value): value for value in values}
        return spelling.get(fold(cell_text(given)), cell_text(given))
    return next(value for value in values if value != new) if len(values) == 2 else None


def _true_labels(pairs: pd.DataFrame, classes: list[str]) -> pd.Series:
    """The number of each text's true class, where the pairs give one."""
    columns = {"label": "text", "counterfactual_label": "counterfactual"}
    numbers = {str(number): number for number in range(len(classes))}
    number_of = {name: number for number, name in enumerate(classes)}
    labels = {
        text: cell_text(label)
        for column, side in columns.items()
        if column in pairs
        for text, label in zip(pairs[side], pairs[column], strict=True)
        if pd.notna(label)
    }
    names = set(labels.values())
    if names <= set(numbers) and not names <= set(number_of):
        number_of = numbers
    found = {name: number_of[choose(name, number_of, "class of the model")] for name in names}
    return pd.Series({text: found[label] for text, label in labels.items()}, dtype=float)
