"""A model gets what its owner gives it. Each expected value comes from the owner's own call."""

import json
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from table_reports import inputs_of
from xgboost import XGBRegressor

from cpm_core import CMIC, InputError
from cpm_core.cmic.columns import as_frame
from cpm_core.cmic.predictions import TableModel
from cpm_explain import explain_table
from cpm_explain.reading.source import Source
from cpm_explain.reading.user_files import read_file
from cpm_explain.table.inputs import table_inputs
from cpm_explain.table.options import TableSettings

RNG = np.random.default_rng(0)
SHOPS = pd.DataFrame(
    {"floor": RNG.integers(30, 400, 120), "staff": RNG.integers(1, 9, 120), "rent": RNG.random(120)}
)
SALES = 0.1 * SHOPS["floor"] - 2 * SHOPS["staff"]
SHUFFLED = SHOPS[["rent", "floor", "staff"]]
LIGHT = {"n_estimators": 5, "verbose": -1, "n_jobs": 1, "min_child_samples": 5}
EXTREME = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}


@pytest.fixture
def csv(tmp_path):
    def save(frame, **options):
        frame.to_csv(tmp_path / "table.csv", **{"index": False, **options})
        return tmp_path / "table.csv"

    return save


def agrees(table, model, expected, **settings):
    inputs = inputs_of(table, model, **settings)
    np.testing.assert_allclose(inputs.predictions, expected, rtol=1e-6, atol=1e-9)
    return inputs


def agrees_in_cmic(table, model, expected):
    found = TableModel(model, like=table).predict(as_frame(table))
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


class ByPosition:
    """Stores its columns' names in `attribute`, and never looks at those that it is given."""

    n_features_in_ = 0  # As CatBoost's is after unpickling.

    def __init__(self, attribute):
        setattr(self, attribute, list(SHOPS))

    def predict(self, rows):
        return np.asarray(rows) @ [0.1, -2, 0]


class Unchanged(TransformerMixin, BaseEstimator):
    def fit(self, rows, y):
        return self

    def transform(self, rows):
        return rows


@pytest.mark.parametrize(
    "fit",
    [
        lambda: ByPosition("feature_names_"),
        lambda: ByPosition("feature_names"),
        lambda: LGBMRegressor(**LIGHT).fit(SHOPS, SALES).booster_,
        lambda: make_pipeline(Unchanged(), LGBMRegressor(**LIGHT)).fit(SHOPS, SALES),
        lambda: sm.OLS(SALES, SHOPS).fit(),
        lambda: smf.ols("y ~ np.log(floor) + C(staff)", SHOPS.assign(y=SALES)).fit(),
    ],
    ids=["as catboost", "a wrapper", "booster", "a later step", "statsmodels", "formula"],
)
def test_stored_names_are_matched_in_any_order(fit, csv):
    model = fit()
    expected = model.predict(SHOPS)
    agrees(SHUFFLED, model, expected)
    agrees(csv(SHUFFLED), model, expected)
    agrees_in_cmic(SHUFFLED, model, expected)


def test_statsmodels_gets_its_constant():
    model = sm.OLS(SALES + 7, sm.add_constant(SHOPS)).fit()
    agrees(SHUFFLED, model, SALES + 7)
    agrees_in_cmic(sm.add_constant(SHUFFLED), model, SALES + 7)


def test_a_renamed_column_is_not_taken_by_its_place():
    renamed = SHOPS.rename(columns={"floor": "area"})
    with pytest.raises(InputError, match="lacks.*'floor'"):
        inputs_of(renamed, ByPosition("feature_names_"))
    with pytest.raises(InputError, match="no column.*'floor'"):
        CMIC(LGBMRegressor(**LIGHT).fit(SHOPS, SALES)).fit(renamed)


def test_a_wrapper_that_lists_features_of_its_own_making_gets_the_table():
    class Wrapper:
        feature_names = ["floor", "log_rent"]

        def predict(self, rows):
            return rows["floor"] + np.log(rows["rent"])

    agrees(SHOPS, Wrapper(), Wrapper().predict(SHOPS))


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_leaving_out_a_counter_does_not_let_the_label_in(csv):
    X = SHOPS.assign(week=range(1, 121))[["week", "floor", "staff"]]
    model = LinearRegression().fit(X.to_numpy(), SALES + X["week"])
    with pytest.raises(InputError, match="takes 3 columns.*offers 4.*--ignore"):
        inputs_of(csv(X.assign(sales=SALES)), model)
    agrees(csv(X.assign(sales=SALES)), model, SALES + X["week"], ignore=["sales"])
    agrees(csv(X, index=True), model, SALES + X["week"])


def test_a_function_gets_a_constant_that_it_reads(csv):
    file = csv(SHOPS.assign(tax=0.2)[["tax", *SHOPS]])
    agrees(file, lambda rows: rows["tax"] * rows["floor"], 0.2 * SHOPS["floor"])
    assert list(agrees(file, lambda rows: rows["rent"], SHOPS["rent"]).X) == list(SHOPS)
    with pytest.raises(InputError, match="--keep tax or --ignore tax"):
        inputs_of(file, lambda rows: rows.iloc[:, 1] / 2)


def test_stored_zeros_stay_apart_from_absent_ones():
    dense = RNG.integers(0, 4, (120, 2)) * 1.0
    X = sparse.csr_array(dense)
    X.data[X.data == 3] = 0
    model = XGBRegressor(**EXTREME).fit(X, dense[:, 0])
    assert not np.allclose(model.predict(X), model.predict(sparse.csr_array(X.toarray())))
    agrees(X, model, model.predict(X))
    agrees(X, model.get_booster(), model.predict(X))
    agrees_in_cmic(X, model, model.predict(X))


def test_polars_keeps_nan_apart_from_null_and_is_tried_for_a_file(csv):
    def model(rows):
        return rows.select(pl.col("x").fill_nan(5).fill_null(9) + pl.col("floor"))["x"]

    table = pl.DataFrame({"x": [1.0, np.nan, None] * 40, "floor": SHOPS["floor"]})
    agrees(table, model, model(table))
    agrees_in_cmic(table, model, model(table))
    table = table.fill_nan(2)
    agrees(csv(table.to_pandas()), model, model(table))


DAYS = pd.Series(pd.date_range("2023-01-13", periods=120, freq="3D"))
TEXTS = {
    "grams": (
        SHOPS["floor"].map("{} g".format),
        lambda cells: cells.astype(str).str[:-2].astype(float),
    ),
    "thousands": (
        SHOPS["floor"].map("${}K".format),
        lambda cells: cells.astype(str).str.strip("$K").astype(float),
    ),
    "per cent": (
        SHOPS["floor"].map("{}%".format),
        lambda cells: cells.astype(str).str.rstrip("%").astype(float) / 100,
    ),
    "clock": (
        SHOPS["floor"].map(lambda n: f"{n // 60}:{n % 60:02d}"),
        lambda cells: cells.str[-2:].astype(int),
    ),
    "stray words": (
        SHOPS["floor"].astype(object).mask(SHOPS.index < 2, "unknown").mask(SHOPS.index == 5),
        lambda cells: cells.replace("unknown", 0).astype(float).fillna(-50),
    ),
    "dates": (DAYS.dt.strftime("%d/%m/%Y"), lambda cells: cells.str[:2].astype(int)),
    "infinity": (SHOPS["rent"].mask(SHOPS.index < 3, np.inf), lambda cells: cells.clip(0, 2)),
    "floats": (SHOPS["floor"] * 1.0, lambda cells: cells.astype(str).str.len()),
    "a blank word": (pd.Series(["EU", "NA", "US"] * 40), lambda cells: cells.isna()),
}


@pytest.mark.parametrize(("cells", "parse"), TEXTS.values(), ids=TEXTS)
def test_a_model_gets_the_text_that_it_parses_itself(cells, parse, csv):
    def model(rows):
        return parse(rows["cell"]) + rows["rent"] + rows["opened"].dt.month

    file = csv(SHOPS.assign(cell=cells, opened=DAYS))
    agrees(file, model, model(pd.read_csv(file, parse_dates=["opened"])))


def test_one_cell_that_a_model_cannot_parse_does_not_change_what_the_rest_mean(csv):
    file = csv(SHOPS.assign(floor=SHOPS["floor"].map("{}k".format).mask(SHOPS.index == 9, "1.2M")))
    with pytest.raises(InputError, match="parses the text of 'floor' itself"):
        inputs_of(file, lambda rows: rows["floor"].astype(str).str.rstrip("k").astype(float))


def test_rules_are_about_the_numbers_while_the_model_gets_the_text(csv):
    file = csv(SHOPS.assign(floor=np.resize(np.arange(10, 40), 120)).astype(str) + ["k", "", ""])
    report = explain_table(file, lambda rows: rows["floor"].str[:-1].astype(int) >= 25)
    assert report.effects["intervention"].abs().tolist() == [1]
    assert report.effects["meaning"][0].replace(",", "") in ("floor ≥ 25000", "floor ≤ 24000")


@pytest.mark.parametrize(
    ("cells", "trained_on", "use"),
    [
        (SHOPS["floor"].map("{}k".format), SHOPS["floor"] * 1000, lambda cells: cells / 7),
        (SHOPS["floor"].map("{},5".format), SHOPS["floor"] + 0.5, lambda cells: cells / 7),
        (["EU", "NA", "US"] * 40, ["EU", "NA", "US"] * 40, lambda cells: cells == "NA"),
        (["01234", "56789"] * 60, ["01234", "56789"] * 60, lambda cells: cells == "01234"),
        (["01234", "56789"] * 60, [1234, 56789] * 60, lambda cells: cells == 1234),
        (
            SHOPS["staff"].mask(SHOPS.index < 4, "?"),
            SHOPS["staff"].mask(SHOPS.index < 4),
            lambda cells: cells == 5,
        ),
    ],
    ids=["thousands", "decimal comma", "NA", "code as text", "code as number", "compared"],
)
def test_a_model_gets_the_values_that_its_owner_parsed(cells, trained_on, use, csv):
    def model(rows):
        return use(rows["cell"]) + rows["rent"]

    agrees(csv(SHOPS.assign(cell=cells)), model, model(SHOPS.assign(cell=trained_on)))


def test_a_step_before_the_encoder_gets_the_files_spelling(csv):
    X = SHOPS.assign(size=["S", "M", "L"] * 40)
    lower = FunctionTransformer(
        lambda rows: rows.assign(size=rows["size"].map({"S": "s", "M": "m", "L": "l"}))
    )
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["size"]))
    model = make_pipeline(lower, encoder, LinearRegression()).fit(X, [1.5, 2, 4] * 40)
    assert not agrees(csv(X), model, [1.5, 2, 4] * 40).notes


@pytest.mark.parametrize(("scale", "form"), [(1, "values"), (0.01, "fractions")])
def test_per_cent_is_settled_by_the_trees_or_else_by_the_user(scale, form, csv):
    X = SHOPS[["floor"]] * scale
    file = csv(SHOPS[["floor"]].astype(str) + "%")
    tree = DecisionTreeRegressor(max_depth=2).fit(X, SALES)
    assert agrees(file, tree, tree.predict(X)).X["floor"].tolist() == SHOPS["floor"].tolist()
    line = LinearRegression().fit(X, SALES)
    with pytest.raises(InputError, match="--model-input 'floor=values'.*'floor=fractions'"):
        inputs_of(file, line)
    agrees(file, line, line.predict(X), model_input=[f"Floor={form}"])


def test_dates_that_a_model_takes_either_way_need_the_option(csv):
    def model(rows):
        return (rows["day"] > "2023-06-01") + rows["rent"]

    file = csv(SHOPS.assign(day=DAYS.dt.strftime("%d/%m/%Y")))
    with pytest.raises(InputError, match="'day=values'.*'day=text'"):
        inputs_of(file, model)
    agrees(file, model, model(SHOPS.assign(day=DAYS)), model_input=["day=values"])
    with pytest.raises(InputError, match="Write --model-input COL=FORM"):
        inputs_of(file, model, model_input=["values"])


def test_time_zones_reach_the_model(csv, tmp_path):
    def hour(rows):
        return rows["at"].dt.hour + rows["rent"]

    def elapsed(rows):
        return (rows["at"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()

    utc = (DAYS + pd.to_timedelta(SHOPS["floor"], "h")).dt.tz_localize("UTC")
    one_offset = SHOPS.assign(at=utc.dt.tz_convert("Asia/Kolkata"))
    agrees(csv(one_offset), hour, hour(one_offset))
    summer_time = SHOPS.assign(at=utc.dt.tz_convert("America/Denver"))
    summer_time.to_parquet(tmp_path / "table.parquet")
    agrees(tmp_path / "table.parquet", hour, hour(summer_time))
    agrees(csv(summer_time), elapsed, elapsed(summer_time))
    with pytest.raises(InputError, match="'at=local'"):
        inputs_of(csv(summer_time), hour)
    agrees(csv(summer_time), hour, hour(summer_time), model_input=["at=local"])


def test_parquet_keeps_its_dtypes(tmp_path):
    X = SHOPS.assign(
        size=pd.Categorical(["S", "M", "L"] * 40, ["S", "M", "L"]), code=["7", "NA"] * 60
    ).astype({"rent": "float32"})
    X.to_parquet(tmp_path / "table.parquet")

    def model(rows):
        assert rows.dtypes.tolist() == X.dtypes.tolist()
        return rows["size"].cat.codes + rows["code"].str.len() / 2

    agrees(tmp_path / "table.parquet", model, [0.5, 2, 2.5, 1, 1.5, 3] * 20)


def saved_by_xgboost(model, folder):
    model.save_model(folder / "model.json")
    return folder / "model.json"


@pytest.mark.parametrize("code", [9999, -1, 0])
def test_xgboosts_code_for_missing_is_asked_for(code, csv, tmp_path):
    X = SHOPS.assign(floor=SHOPS["floor"].mask(SHOPS.index % 3 == 0, code))
    y = SALES.mask(X["floor"] == code, 15)
    trained_on = sparse.csr_array(X.to_numpy()) if code == 0 else X
    model = XGBRegressor(missing=code or np.nan, **EXTREME).fit(trained_on, y)
    file = saved_by_xgboost(model, tmp_path)
    for table in (csv(X), X):
        with pytest.raises(InputError, match=f"add --missing={code}"):
            inputs_of(table, file)
        agrees(table, file, model.predict(trained_on), missing=[str(code)])


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("code", [-999, 999, -1, 0])
def test_a_code_that_xgboost_learned_as_a_number_needs_no_option(code, method, tmp_path):
    X = SHOPS.assign(floor=SHOPS["floor"].mask(SHOPS.index % 3 == 0, code))
    model = XGBRegressor(n_estimators=8, n_jobs=1, tree_method=method).fit(X, SALES)
    agrees(X, saved_by_xgboost(model, tmp_path), model.predict(X))


@pytest.mark.parametrize(
    "towns", [["Øster", "Århus", "Ry", "Ærø"], ["Казань", "Москва", "Омск", "Пермь", "Тверь"]]
)
def test_xgboosts_categories_beyond_ascii_keep_their_codes(towns, csv, tmp_path):
    codes = np.arange(120) % len(towns)
    X = SHOPS.assign(town=pd.Categorical.from_codes(codes, towns))
    model = XGBRegressor(**EXTREME).fit(X, 10.0 * codes)
    agrees(csv(X), saved_by_xgboost(model, tmp_path), model.predict(X))


def test_xgboost_without_stored_categories_needs_the_option(csv, tmp_path):
    X = SHOPS.astype({"staff": "category"})
    model = XGBRegressor(**EXTREME).fit(X, SALES)
    file = saved_by_xgboost(model, tmp_path)
    stored = json.loads(file.read_bytes())
    del stored["learner"]["gradient_booster"]["model"]["cats"]  # As before XGBoost 3.1.
    file.write_text(json.dumps(stored))
    with pytest.raises(InputError, match="--model-input 'staff=sorted'"):
        inputs_of(csv(X), file)
    agrees(csv(X), file, model.predict(X), model_input=["staff=sorted"])
    agrees(X, file, model.predict(X))


def test_notes_count_rare_categories_and_do_not_name_them(csv):
    X = SHOPS.assign(owner=pd.Categorical(["chain", "family"] * 60))
    model = LGBMRegressor(**LIGHT).fit(X, SALES)
    file = csv(X.assign(owner=["Ms Quill", *X["owner"][1:]]))
    notes = explain_table(file, model, protected="owner").summary["notes"]
    assert "Quill" not in str(notes)
    assert "1 row(s) have a category of owner" in notes[0] and "1 group(s) of owner" in notes[1]


def test_a_function_gets_headings_and_cells_with_or_without_their_spaces(tmp_path):
    file = tmp_path / "table.csv"
    file.write_text("rent, owner\n" + "1.5, chain\n2.5, family\n0.5, chain\n" * 10)
    expected = [2.5, 2.5, 1.5] * 10
    agrees(file, lambda rows: rows["rent"] + (rows[" owner"] == " chain"), expected)
    agrees(file, lambda rows: rows["rent"] + (rows["owner"] == "chain"), expected)


def test_a_guessed_encoding_does_not_make_a_category_unseen(csv):
    X = SHOPS.assign(town=pd.Categorical(["Besançon", "Orléans", "Nîmes"] * 40))
    model = LGBMRegressor(**LIGHT).fit(X, X["town"].cat.codes)
    source = Source.of_file(read_file(csv(X, encoding="cp1252"), encoding="cp1251"), csv(X))
    source = replace(source, file=replace(source.file, guessed_encoding="cp1251"))
    with pytest.raises(InputError, match="guessed to be cp1251.*--encoding"):
        table_inputs(source, model, TableSettings())


def test_a_time_of_day_reaches_a_model_as_a_number_only_on_request(csv):
    file = csv(SHOPS.assign(opens=["9:30", "10:15", "8:45"] * 40))
    hours = SHOPS.assign(opens=[9.5, 10.25, 8.75] * 40)
    model = LinearRegression().fit(hours, hours["opens"])
    with pytest.raises(
        InputError, match="opens as 9.5 for line 2, add --model-input 'opens=values'"
    ):
        inputs_of(file, model)
    agrees(file, model, hours["opens"], model_input=["opens=values"])


def kinds_of_model(X, y):
    """Each as (model, its owner's call)."""
    numbers = ["floor area", "rent"]
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]), ("passthrough", numbers)
    )
    estimators = [
        make_pipeline(encoder, DecisionTreeRegressor(max_depth=4)).fit(X, y),
        LGBMRegressor(**LIGHT).fit(X, y),
        XGBRegressor(**EXTREME).fit(X, y),
    ]
    light = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 5)
    matrix = xgboost.DMatrix(X, y, enable_categorical=True)
    extreme = xgboost.train({"nthread": 1}, matrix, 5)
    regression = sm.OLS(y, sm.add_constant(X[numbers])).fit()

    def function(rows):
        return rows["floor area"] * (rows["kind"] == "None") + rows["rent"] * rows["open"]

    return [
        *((model, model.predict(X)) for model in [*estimators, light]),
        (extreme, extreme.predict(matrix)),
        (regression, regression.predict(sm.add_constant(X[numbers]))),
        (function, function(X)),
    ]


@pytest.mark.parametrize("seed", range(2))
def test_no_order_extra_column_or_container_changes_a_models_predictions(seed, tmp_path):
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(["deli", "None", "Bar", "007"])
    X = pd.DataFrame(
        {
            "floor area": rng.integers(0, 90, 80),
            "kind": pd.Categorical.from_codes(rng.integers(0, 4, 80), kinds),
            "rent": rng.normal(5, 2, 80).round(3),
            "open": rng.random(80) < 0.5,
            "age": np.where(rng.random(80) < 0.2, np.nan, rng.integers(0, 9, 80)),
        }
    )
    y = X["floor area"] / 9 + 3 * X["kind"].cat.codes + X["rent"] * X["open"] + X["age"].fillna(20)
    table = X.assign(unused=rng.random(80))
    table = table[rng.permutation(table.columns)]
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    table.to_excel(tmp_path / "t.xlsx", index=False)
    containers = [table, pl.from_pandas(table), *sorted(tmp_path.iterdir())]
    for model, expected in kinds_of_model(X, y):
        for container in containers:
            agrees(container, model, expected)
