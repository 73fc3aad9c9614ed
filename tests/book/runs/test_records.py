import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cpm_book.lessons.bounds import bounded_pairs
from cpm_book.lessons.runs import recorded
from cpm_book.runs import claims, measures, scores
from cpm_book.runs.measures import Run
from cpm_book.runs.records import read_record, write_record
from cpm_book.runs.spec import Spec
from cpm_core import InputError

ROOT = Path(__file__).parents[3]
FIXTURE = ROOT / "tests" / "fixtures" / "record_v1"


def test_format_version_1_still_opens():
    record = read_record(FIXTURE)
    assert Spec(**record["spec"]).method == "hi"
    assert scores.metrics(record.arrays) == pytest.approx(record["metrics"])


def test_the_expected_error_keeps_its_name_in_the_file(tmp_path):
    record = write_record(tmp_path, "explainer", {}, {}, {"test_expected_error": [0.5]})
    assert dict(np.load(tmp_path / "arrays.npz")) == {"test_doubt": [0.5]}
    assert record.arrays == {"test_expected_error": [0.5]}


@pytest.mark.parametrize("name", ["record.json", "arrays.npz"])
def test_a_damaged_record_names_the_file(name, tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "record")
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(InputError, match=name):
        scores.metrics(read_record(folder).arrays)


@pytest.mark.parametrize("method", ["hi", "in"])
def test_the_minilm_proxies_are_as_good_as_promised(method):
    record = recorded("minilm", method)
    found = record["metrics"]
    assert found["l2"] <= min(0.54, 0.68 * found["no_effect_l2"])
    assert found["cosine"] <= 0.46 and found["macro_f1"] >= 0.63 and record["peak_memory_gb"] < 4
    glowing = record["examples"].index(
        "Wonderful food and a lovely, attentive staff. We will be back."
    )
    bad_food = record.arrays["interventions"].tolist().index(["food", "negative"])
    assert record.arrays["example_effect"][glowing, bad_food] @ range(1, 6) < -1


@pytest.mark.parametrize("backbone", ["bert", "lstm"])
def test_the_paper_s_proxies_share_three_black_boxes(backbone):
    records, _ = measures.alongside(Run(backbone, "in"), Run(backbone, "hi"))
    assert len({record["black_box"] for record in records}) == 3


@pytest.mark.parametrize("method", ["hi", "in", "plus", "editor", "combined"])
def test_the_readme_quotes_the_records(method):
    seeds = pd.DataFrame(record["metrics"] for record in Run("bert", method).records())
    means = [f"{seeds[name].mean():.2f}" for name in ("l2", "cosine", "normdiff")]
    row = rf"\| {re.escape(' | '.join(means))} \| yes \| \d+ \| {len(seeds)} \|"
    assert re.search(row, (ROOT / "README.md").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("method", "limits"), [("editor", (0.45, 0.36, 0.25)), ("combined", (0.36, 0.26, 0.19))]
)
def test_the_books_best_explainers_reach_their_aims_on_bert(method, limits):
    seeds = pd.DataFrame(record["metrics"] for record in Run("bert", method).records())
    assert len(seeds) == 3 and (seeds[["l2", "cosine", "normdiff"]].mean() <= list(limits)).all()


@pytest.mark.parametrize("rival", ["hi", "in"])
@pytest.mark.parametrize("distance", ["l2", "cosine"])
@pytest.mark.parametrize("backbone", ["bert", "minilm"])
def test_plus_beats_the_paper_s_proxies_where_its_chapter_says(backbone, rival, distance):
    lead = claims.gap(Run(backbone, rival), Run(backbone, "plus"), measures.error(distance))
    is_unclear = (backbone, rival, distance) == ("bert", "in", "l2")
    assert lead.seeds == 3 and min(lead.by_seed.values()) > 0
    assert claims.verdict(lead) == (claims.UNCLEAR if is_unclear else claims.HOLDS)


@pytest.mark.parametrize("method", ["hi", "in", "plus"])
def test_the_recorded_bounds_cover_and_beat_a_constant(method):
    for record in Run("bert", method).records():
        pairs = bounded_pairs(record, 0.9)
        assert 0.88 <= pairs["covered"].mean() <= 0.93
        assert pairs["bound"].mean() < pairs["constant"].mean()
