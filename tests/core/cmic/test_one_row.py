import numpy as np
import pandas as pd
import pytest

from cpm_book.datasets.synthetic import lender
from cpm_core import CMIC, InputError

OWN = {
    "settled": {"age": (40, None), "home": "own"},
    "older": {"age": (30, None)},
    "tall": {"height": (180, None)},
}


@pytest.fixture
def people():
    ages, homes = np.repeat(np.arange(20, 60), 2), ["own", "rent"] * 40
    frame = pd.DataFrame({"age": ages, "home": homes, "height": np.tile([170, 190, 190, 170], 20)})
    return frame.set_axis([f"{age} {home}" for age, home in zip(ages, homes, strict=True)])


def approves(frame):
    return np.where((frame["age"] >= 40) & (frame["home"] == "own"), "yes", "no")


def fitted(model, frame):
    return CMIC(model, concepts="none", extra_concepts=OWN, random_state=0).fit(frame)


def test_a_row_that_lacks_a_concept_changes_only_the_cells_that_fail(people):
    row = fitted(approves, people).explain_row(people, "25 own").set_index("concept")
    assert row.loc["settled", ["has", "before", "after", "changed"]].tolist() == [
        False,
        "no",
        "yes",
        1,
    ]
    assert row.loc["settled", "cells"] == {"age": (25, 40)}
    assert row.loc["settled", "also"] == ("older",)
    # Of the ages from 30 to 59, two thirds are 40 or more.
    assert row.loc["older", "changed"] == pytest.approx(2 / 3)
    assert row.loc["tall", ["after", "changed"]].tolist() == ["no", 0]
    assert row.index.tolist() == ["settled", "older", "tall"]


def test_a_number_gets_the_median_answer(people):
    cmic = fitted(lambda frame: frame["age"] * 1.5, people)
    row = cmic.explain_row(people, "50 rent").iloc[0]
    assert (row["concept"], row["before"], row["after"]) == ("older", 75, 24 * 1.5)
    assert row["cells"] == {"age": (50, 24)}


@pytest.mark.parametrize("concepts", ["rules", "clusters"])
def test_every_edit_shown_switches_its_concept_and_gets_its_answer(applicants, concepts):
    applicants.loc[::7, "debt"] = np.nan
    cmic = CMIC(lender, concepts=concepts, n_clusters=4, random_state=0).fit(applicants)
    untouched = applicants.copy()
    shown = [
        (i, s) for i in (0, 1, 2) for s in cmic.explain_row(applicants, i).itertuples() if s.cells
    ]
    assert len(shown) >= 3
    for label, switch in shown:
        edited = applicants.loc[[label]].assign(**{c: new for c, (_, new) in switch.cells.items()})
        assert lender(edited)[0] == switch.after
        assert cmic.transform(edited)[switch.concept].item() != switch.has
    pd.testing.assert_frame_equal(applicants, untouched)


def test_a_concept_that_no_row_can_switch_has_no_answer(people):
    older = people[people["age"] >= 30]
    row = fitted(approves, people).explain_row(older, "50 own").set_index("concept").loc["older"]
    assert row["cells"] == {} and pd.isna(row["after"]) and pd.isna(row["changed"])


def test_it_needs_the_model_and_one_label(people, tmp_path):
    cmic = fitted(approves, people)
    for frame, row in [(people, 3), (people, people.iloc[0]), (pd.concat([people] * 2), "25 own")]:
        with pytest.raises(InputError, match="index label of one row"):
            cmic.explain_row(frame, row)
    cmic.save(tmp_path)
    with pytest.raises(InputError, match="asks the model"):
        CMIC.load(tmp_path).explain_row(people, "25 own")
    again = CMIC.load(tmp_path, approves).explain_row(people, "25 own")
    pd.testing.assert_frame_equal(again, cmic.explain_row(people, "25 own"))


def test_a_switch_brings_along_the_columns_that_are_one_thing_with_its_own(people):
    X = pd.get_dummies(people, dtype=int)

    def model(rows):
        assert (rows["home_own"] + rows["home_rent"] == 1).all()
        return rows["home_rent"] == 0

    cmic = CMIC(model, concepts="none", extra_concepts={"owner": {"home_own": 1}}, random_state=0)
    with pytest.warns(UserWarning, match="repeat"):
        cmic.fit(X)
    [switch] = cmic.explain_row(X, "50 rent").itertuples()
    assert switch.after and switch.cells == {"home_own": (0, 1), "home_rent": (1, 0)}


def test_a_column_in_which_the_sides_are_alike_is_not_blamed_for_equation_4():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"smoker": rng.random(1500) < 0.3, "bmi": rng.normal(30, 5, 1500)})
    own = {"smoker": {"smoker": True}, "both": {"smoker": True, "bmi": (30, None)}}
    cmic = CMIC(
        lambda rows: rows["smoker"] * (5 + 10 * (rows["bmi"] >= 30)) + rows["bmi"],
        concepts="none",
        extra_concepts=own,
        roots=["both"],
        random_state=0,
    )
    smoker = cmic.fit(X).effects_.set_index("concept").loc["smoker"]
    assert smoker["adjustment"] == ("both",) and smoker["effect"] < smoker["intervention"] - 3
    assert smoker["differs"] != "travels" and not smoker["companions"]
