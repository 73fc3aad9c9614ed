"""CEBaB: restaurant reviews with counterfactual edits, written and labelled by crowdworkers.

Abraham et al. (2022), "CEBaB: Estimating the Causal Effects of Real-World Concepts on NLP Model
Behavior". Licence: CC BY 4.0.
"""

import json
import zipfile
from typing import TYPE_CHECKING

import pandas as pd

from cpm_book.datasets.corpus import STARS, Corpus
from cpm_book.datasets.fetch import DataFile, locate
from cpm_book.datasets.pairs import NO_MAJORITY

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

CONCEPTS = ("ambiance", "food", "noise", "service")
CEBAB = DataFile(
    name="CEBaB-v1.1.zip",
    url="https://github.com/CEBaBing/CEBaB/raw/40e68518fe66a3b5e53b52741c5b180c8a096295/CEBaB-v1.1.zip",
    sha256="afe8ebcb5d18f33297512cd5c7e05f1590b82fb0683367042454c3eda7d5c6ae",
)
_SPLITS = {
    "exclusive": "train_exclusive",
    "inclusive": "train_inclusive",
    "dev": "dev",
    "test": "test",
}
_FIELDS = {
    "id": "id",
    "group": "original_id",
    "edited": "edit_type",
    "text": "description",
    "stars": "review_majority",
    **{concept: f"{concept}_aspect_majority" for concept in CONCEPTS},
}


def load_splits() -> "DatasetDict":
    """Every published row of the four splits, with the fields that this project uses."""
    path = locate(CEBAB)
    from datasets import Dataset, DatasetDict, Features, Value

    features = Features({name: Value("string") for name in _FIELDS})
    splits = {}
    with zipfile.ZipFile(path) as archive:
        for split, member in _SPLITS.items():
            rows = json.loads(archive.read(f"CEBaB-v1.1/{member}.json"))
            columns = {
                name: [row[field] or None for row in rows] for name, field in _FIELDS.items()
            }
            splits[split] = Dataset.from_dict(columns, features=features)
    return DatasetDict(splits)


def load_cebab() -> Corpus:
    """CEBaB without the texts whose star rating had no majority, as the benchmark uses it."""
    tables = {split: _rated(rows) for split, rows in load_splits().items()}
    return Corpus("cebab", "CEBaB", CEBAB.sha256, CONCEPTS, STARS, **tables)


def _rated(rows: "Dataset") -> pd.DataFrame:
    texts = rows.to_pandas()
    texts = texts[texts["stars"] != NO_MAJORITY].reset_index(drop=True)
    lower = {concept: texts[concept].str.lower() for concept in CONCEPTS}
    return texts.assign(label=texts["stars"].astype(int) - 1, **lower).drop(columns="stars")
