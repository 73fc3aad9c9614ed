"""Checking the texts, pairs and labels that `fit` is given, and holding some pairs out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import cell_text, choose, fold

PAIR_COLUMNS = ["text", "counterfactual", "concept", "value"]
DEV_SHARE = 0.1
MOST_DEV_PAIRS = 4000


def as_texts(texts: Iterable[Any], what: str = "Text") -> list[str]:
    """A list of strings, none of them blank. A lone string is one text."""
    if getattr(texts, "ndim", 1) != 1 or not isinstance(texts, Iterable):
        raise InputError("Pass the texts as a string, a list or one column of a table.")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for row, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"{what} {row} is {text!r}, not a string. Fill it in or drop it.")
        if not text.strip():
            raise InputError(f"{what} {row} is empty. Give it some words, or drop it.")
    return [str(text) for text in listed]


def _name(cell: Any) -> str:
    return cell_text(cell).strip()


@dataclass(frozen=True)
class Interventions:
    """The (concept, value) changes that a proxy knows, numbered in order."""

    values: dict[str, list[str]]

    @classmethod
    def found_in(cls, pairs: pd.DataFrame) -> "Interventions":
        def distinct(names: Iterable[str]) -> list[str]:
            first_spelling = {fold(name): name for name in reversed(list(names))}
            return [first_spelling[key] for key in sorted(first_spelling)]

        keys = pairs["concept"].map(fold)
        return cls(
            {c: distinct(pairs["value"][keys == fold(c)]) for c in distinct(pairs["concept"])}
        )

    @property
    def listed(self) -> list[tuple[str, str]]:
        return [(concept, value) for concept, values in self.values.items() for value in values]

    @property
    def concept_numbers(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.values)), [len(v) for v in self.values.values()])

    @property
    def value_numbers(self) -> np.ndarray:
        """Values of one name share a number, whichever concept they belong to."""
        return np.unique([fold(value) for _, value in self.listed], return_inverse=True)[1]

    def number(self, concept: Any, value: Any) -> int:
        concept = choose(_name(concept), self.values, "concept")
        value = choose(_name(value), self.values[concept], f"value of {concept}")
        return self.listed.index((concept, value))

    def label_ids(self, texts: pd.DataFrame) -> np.ndarray:
        """(texts, concepts): the number that each label in a concept's column matches, or -1."""
        known = {change: number for number, change in enumerate(self.listed)}
        return np.array([[known.get((c, v), -1) for v in texts[c]] for c in self.values]).T

    def numbers(self, pairs: pd.DataFrame) -> np.ndarray:
        changes = list(zip(pairs["concept"], pairs["value"], strict=True))
        known = {change: self.number(*change) for change in dict.fromkeys(changes)}
        return np.array([known[change] for change in changes], dtype=int)


def _columns(table: Any, wanted: list[str], what: str) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{what} must be a pandas DataFrame, not {type(table).__name__}.")
    found = {fold(name): position for position, name in enumerate(table.columns)}
    if missing := [name for name in wanted if fold(name) not in found]:
        raise InputError(
            f"{what} has no column {', '.join(map(repr, missing))}. It needs {', '.join(wanted)}, "
            f"and has {', '.join(map(str, table.columns))}."
        )
    if table.empty:
        raise InputError(f"{what} has no rows.")
    return pd.DataFrame(
        {name: table.iloc[:, found[fold(name)]].to_numpy(object) for name in wanted}, dtype=object
    )


def clean_pairs(pairs: Any, what: str = "pairs") -> pd.DataFrame:
    """A checked copy with the four columns, and `group` if there is one."""
    grouped = "group" in map(fold, getattr(pairs, "columns", []))
    table = _columns(pairs, [*PAIR_COLUMNS, "group"] if grouped else PAIR_COLUMNS, what)
    for column in ("text", "counterfactual"):
        table[column] = as_texts(table[column], f"In {what}, the {column} of row")
    for column in table.columns[2:]:
        names = table[column].map(_name)
        if (blank := table[column].isna() | (names == "")).any():
            raise InputError(
                f"In {what}, row {blank.argmax()} has no {column}. Fill it in or drop it."
            )
        table[column] = names
    return table


def concept_labels(
    pairs: pd.DataFrame, labelled: Any, interventions: Interventions
) -> pd.DataFrame:
    """For each text and concept, the number of the intervention that sets its value, or -1.

    A counterfactual has the value that its pair sets; `labelled` adds to that and overrules it.
    """
    concepts = list(interventions.values)
    parts = []
    if labelled is not None:
        table = _columns(labelled, ["text", *concepts], "labelled")
        texts = as_texts(table["text"], "In labelled, the text of row")
        for concept, values in interventions.values.items():
            known = {fold(value): interventions.number(concept, value) for value in values}
            numbers = table[concept].map(_name).map(fold).map(known).mask(table[concept].isna())
            if numbers.isna().all() and table[concept].notna().any():
                raise InputError(
                    f"In labelled, {concept} has values like {table[concept].dropna().iloc[0]!r}, "
                    f"but the pairs set it to {', '.join(values)}. Spell them alike."
                )
            parts.append(pd.DataFrame({"text": texts, "number": numbers}).dropna())
    parts.append(
        pd.DataFrame({"text": pairs["counterfactual"], "number": interventions.numbers(pairs)})
    )
    found = pd.concat(parts, ignore_index=True).astype({"number": int})
    found["concept"] = interventions.concept_numbers[found["number"]]
    wide = found.drop_duplicates(["text", "concept"]).pivot(
        index="text", columns="concept", values="number"
    )
    return wide.reindex(columns=range(len(concepts))).fillna(-1).astype(int)


def hold_out(pairs: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split into training and dev pairs, by group, and train on no pair that touches a dev text.

    A value too rare to survive that keeps one training pair all the same.
    """
    groups = reviews_of(pairs)
    changes = pd.Series(Interventions.found_in(pairs).numbers(pairs), pairs.index)
    first_of_change = ~changes.duplicated()
    order = np.random.default_rng(seed).permutation(groups.max() + 1)
    order = order[~np.isin(order, groups[first_of_change])]
    wanted = min(DEV_SHARE * len(pairs), MOST_DEV_PAIRS)
    enough = np.searchsorted(np.bincount(groups)[order].cumsum(), wanted) + 1
    held = np.isin(groups, order[:enough])
    if not held.any():
        raise InputError(
            f"{len(pairs)} pairs in {groups.max() + 1} groups are too few to hold some out for "
            "early stopping. Add pairs, or pass dev."
        )
    dev_texts = pairs["text"][held]
    kept = ~(pairs["text"].isin(dev_texts) | pairs["counterfactual"].isin(dev_texts))
    rescued = first_of_change & ~changes.isin(changes[kept])
    return pairs[kept | rescued], pairs[held]


def reviews_of(pairs: pd.DataFrame) -> np.ndarray:
    """A number for the review that each pair comes from."""
    if "group" in pairs:
        return pd.factorize(pairs["group"])[0]
    groups = connected_groups(pairs)
    # Sampled pairs join most texts into one group. Each base text is then a review of its own.
    if np.bincount(groups).max() > len(pairs) / 4:
        return pd.factorize(pairs["text"])[0]
    return groups


def connected_groups(pairs: pd.DataFrame) -> np.ndarray:
    """A number for each pair, shared by all pairs whose texts are joined through other pairs."""
    components = nx.connected_components(nx.from_pandas_edgelist(pairs, "text", "counterfactual"))
    group_of = {text: number for number, texts in enumerate(components) for text in texts}
    return pairs["text"].map(group_of).to_numpy()
