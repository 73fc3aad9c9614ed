"""`CMIC(model)` and `explain_table` give a model the same input, which is its owner's."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from cpm_core import CMIC, InputError
from cpm_core.cmic.predictions import TableModel
from cpm_core.repeatable import require_repeatable
from cpm_explain import explain_table

COUNTS = np.random.default_rng(0).integers(0, 4, (40, 3))
PLAIN = pd.DataFrame(COUNTS, columns=["kids", "cars", "pets"])
TYPED = pd.DataFrame(
    {
        "kids": pd.array(COUNTS[:, 0], "Int8"),
        "town": pd.Categorical.from_codes(COUNTS[:, 1], ["d", "b", "a", "c"], ordered=True),
        "seen": pd.to_datetime(COUNTS[:, 2], unit="D", utc=True).tz_convert("Asia/Tokyo"),
    }
)


def form_of(rows):
    if isinstance(rows, pd.DataFrame | pl.DataFrame):
        return type(rows), tuple(rows.columns), tuple(rows.dtypes)
    return type(rows), rows.shape[1], rows.dtype


class Spy:
    """Reads its first column by position, and remembers the form of all that it is given."""

    def __init__(self, names=None):
        self.forms = []
        if names:
            self.feature_names_in_ = np.array(names)

    def predict(self, rows):
        self.forms.append(form_of(rows))
        cells = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
        return cells[:, 0] >= 2


def through_cmic(table, model):
    return CMIC(model, random_state=0).fit(table).effects_


def through_the_report(table, model):
    return explain_table(table, model, examples=1).effects


BOTH = pytest.mark.parametrize("explain", [through_cmic, through_the_report])


@BOTH
@pytest.mark.parametrize(
    "table",
    [
        TYPED,
        PLAIN.set_axis([7, 8, 9], axis=1),
        pl.from_pandas(PLAIN).cast({"kids": pl.UInt8}),
        COUNTS.astype(np.float32),
        sparse.csc_array(COUNTS),
    ],
    ids=["dtypes", "numbered columns", "polars", "array", "sparse"],
)
def test_the_model_gets_the_container_that_was_passed(explain, table):
    spy = Spy()
    assert explain(table, spy)["intervention"].abs().tolist() == [1]
    assert all(form == form_of(table) for form in spy.forms)


@BOTH
@pytest.mark.parametrize("table", [PLAIN, pl.from_pandas(PLAIN)], ids=["pandas", "polars"])
def test_a_model_that_names_its_columns_gets_those_in_its_own_order(explain, table):
    spy = Spy(["pets", "kids"])
    assert explain(table, spy)["columns"].tolist() == [("pets",)]
    assert all(form == form_of(table[["pets", "kids"]]) for form in spy.forms)


@BOTH
def test_a_named_column_that_is_absent_is_refused(explain):
    with pytest.raises(InputError, match="'pet'.*Did you mean 'pets'"):
        explain(PLAIN, Spy(["pet", "kids"]))


def test_cmic_does_without_a_column_that_a_pipeline_drops():
    model = make_pipeline(make_column_transformer(("passthrough", ["cars"])), LinearRegression())
    model.fit(PLAIN, 2.5 * (PLAIN["cars"] > 1))
    assert set(through_cmic(PLAIN[["cars", "kids"]], model)["columns"]) == {("cars",)}


def test_an_opened_model_is_taken_as_it_is():
    spy = Spy()
    TableModel(TableModel(spy, like=COUNTS), like=PLAIN).predict(PLAIN)
    assert spy.forms == [form_of(COUNTS)]


def test_rows_of_numbers_may_differ_by_the_tolerance_and_no_more():
    first = np.array([[0.2, 0.8], [0.6, 0.4], [0.5, 0.5]])
    require_repeatable(lambda places: first[places] + 0.005, first, "text", 0.01)
    for ask in (lambda places: first[places] + [0, 0.02], lambda places: first[np.sort(places)]):
        with pytest.raises(InputError, match="two answers to the same text"):
            require_repeatable(ask, first, "text", 0.01)
