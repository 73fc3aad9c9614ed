"""Metrics and tables from records alone, with no model and no data set."""

from collections.abc import Iterable, Mapping
from dataclasses import fields

import numpy as np
import pandas as pd

from cpm_book.runs.records import Record, all_records
from cpm_book.runs.spec import Spec
from cpm_core.metrics import DISTANCES, icace_error, macro_f1, no_effect_error, true_effect

Arrays = Mapping[str, np.ndarray]
METRICS = (*DISTANCES, "macro_f1", "no_effect_l2")
COLUMNS = [*(field.name for field in fields(Spec)), *METRICS, "seconds"]


def true_effects(arrays: Arrays, split: str = "test") -> np.ndarray:
    outputs = arrays[f"{split}_black_box"]
    return true_effect(outputs[arrays[f"{split}_base"]], outputs[arrays[f"{split}_counterfactual"]])


def pair_errors(arrays: Arrays, split: str = "test", estimate: str = "effect") -> pd.DataFrame:
    """The three distances for each pair. `estimate` names one of the record's sets of effects."""
    return icace_error(arrays[f"{split}_{estimate}"], true_effects(arrays, split))


def pair_reviews(arrays: Arrays, split: str = "test") -> np.ndarray:
    """The review that each pair comes from, which is what an interval resamples."""
    return arrays[f"{split}_group"][arrays[f"{split}_base"]]


def self_explained(arrays: Arrays) -> Arrays:
    """The test arrays with the proxy in the black box's place, as in the paper's Table 3."""
    shift = (arrays["test_black_box"] - arrays["test_proxy"])[arrays["test_base"]]
    return {
        **arrays,
        "test_black_box": arrays["test_proxy"],
        "test_effect": arrays["test_effect"] + shift,
    }


def metrics(arrays: Arrays, split: str = "test") -> dict[str, float | None]:
    """A black box has no distances, and a baseline, which is no classifier, no macro-F1."""
    distances = dict.fromkeys(DISTANCES)
    if f"{split}_effect" in arrays:
        distances = pair_errors(arrays, split).mean().to_dict()
    classifier = "proxy" if "test_effect" in arrays else "black_box"
    outputs = arrays.get(f"{split}_{classifier}")
    return {
        **distances,
        "macro_f1": None if outputs is None else macro_f1(arrays[f"{split}_label"], outputs),
        "no_effect_l2": float(no_effect_error(true_effects(arrays, split))["l2"].mean()),
    }


def text_records() -> list[Record]:
    return [record for record in all_records() if record["kind"] in ("black_box", "explainer")]


def results_table(records: Iterable[Record]) -> pd.DataFrame:
    rows = [{**one["spec"], **one["metrics"], "seconds": one["seconds"]} for one in records]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(METRICS, float))


def outputs_by_id(arrays: Arrays) -> pd.DataFrame:
    """The black box's (texts, classes) answers to every text that its record has."""
    parts = [
        pd.DataFrame(arrays[f"{split}_black_box"], arrays[f"{split}_id"].astype(str))
        for split in ("train", "dev", "test")
        if f"{split}_id" in arrays
    ]
    return pd.concat(parts).set_axis(arrays["classes"].tolist(), axis=1)
