"""The five black boxes of the CMIC paper's table 3.

The paper gives no settings, so these are scikit-learn's defaults on scaled, one-hot columns.
The recorded runs add `PAPER_SETTINGS`, or on Bank `BANK_SETTINGS`.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cpm_book.datasets.tabular import TableData
from cpm_core.names import choose

CLASSIFIERS = {
    "SVM": SVC,
    "DT": DecisionTreeClassifier,
    "RF": RandomForestClassifier,
    "NN": MLPClassifier,
    "Ada": AdaBoostClassifier,
}
# By the paper's Table 5, its tree and forest say yes on Bank more often than the labels do.
PAPER_SETTINGS = {"DT": {"class_weight": "balanced"}, "RF": {"class_weight": "balanced"}}
# Its SVM says yes to a tenth of Bank's clients. Ours does so if a buyer counts twice.
BANK_SETTINGS = PAPER_SETTINGS | {"SVM": {"class_weight": {"yes": 2}}}


def train_classifier(
    name: str, data: TableData, seed: int, **settings: Any
) -> tuple[Pipeline, np.ndarray]:
    """Fit on a stratified 70% of the rows. Returns the model and the positions of the rest."""
    classifier = CLASSIFIERS[choose(name, CLASSIFIERS, "classifier")](random_state=seed, **settings)
    numbers = [c for c in data.X if pd.api.types.is_numeric_dtype(data.X[c])]
    encoder = make_column_transformer(
        (StandardScaler(), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    rows = np.arange(len(data.X))
    train, held_out = train_test_split(rows, test_size=0.3, stratify=data.y, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The network stops at 200 epochs.
        model = make_pipeline(encoder, classifier).fit(data.X.iloc[train], data.y.iloc[train])
    return model, held_out
