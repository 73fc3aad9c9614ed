"""The committed CMIC records: complete, true to their arrays, and still what the code gives."""

import numpy as np
import pandas as pd
import pytest

from cpm_book.datasets.synthetic import study_effects
from cpm_book.datasets.tabular import load_bank, load_divorce
from cpm_book.lessons import published
from cpm_book.runs import cmic
from cpm_book.runs.cmic_measures import rand_indices
from cpm_book.runs.cmic_models import train_classifier
from cpm_book.runs.records import all_records
from cpm_core import CMIC


@pytest.fixture(scope="module")
def runs():
    return {run.spec: run for run in map(cmic.CmicRun, all_records("cmic"))}


def select(runs, dataset, classifier):
    return [r for s, r in runs.items() if (s.dataset, s.classifier) == (dataset, classifier)]


def mean_metrics(group):
    return pd.DataFrame(run.record["metrics"] for run in group).mean()


def test_every_run_is_recorded_and_its_metrics_follow_from_its_arrays(runs):
    assert set(runs) == set(cmic.book_specs())
    for spec, run in runs.items():
        if spec.seed < cmic.FIRST_SEED + 3:
            assert cmic.metrics_from_arrays(run.record.arrays) == pytest.approx(
                run.record["metrics"]
            )


@pytest.mark.parametrize(
    ("dataset", "classifier", "needs"),
    [
        ("synthetic-2000", "labels", None),
        pytest.param("divorce", "DT", "data/divorce.csv", marks=pytest.mark.slow),
        pytest.param("bank", "RF", "data/bank.csv", marks=pytest.mark.slow),
    ],
)
def test_running_again_gives_the_record(runs, dataset, classifier, needs, shared_file, tmp_path):
    if needs:
        shared_file(needs)
    spec = cmic.CmicSpec(dataset, classifier, cmic.FIRST_SEED)
    again, recorded = cmic.run(spec, tmp_path), runs[spec]
    pd.testing.assert_frame_equal(again.effects("default"), recorded.effects("default"), atol=0.01)
    assert list(again.graph("default").edges) == list(recorded.graph("default").edges)
    # An SVM's last digits depend on the processor, so a few rows may change sides.
    assert (again.concepts("published") == recorded.concepts("published")).mean(axis=None) > 0.99


@pytest.mark.slow
def test_the_grid_gives_its_record_again(runs, tmp_path):
    spec = cmic.CmicSpec(f"synthetic-100{cmic.GRID}", "labels", cmic.FIRST_SEED)
    again, recorded = (cmic.grid_scores([run]) for run in (cmic.run(spec, tmp_path), runs[spec]))
    assert (again - recorded).abs().mean(axis=None) < 0.002


def marks(run, variant):
    found, truth = run.concepts(variant), study_effects().to_numpy()
    names = found.columns[rand_indices(run.record.arrays["truth"], found).argmax(axis=1)]
    effects = run.effects(variant).loc[names]
    return {
        "graph": set(run.graph(variant).edges) == {(name, "prediction") for name in names},
        "signs": (effects["effect"] * truth > 0).all(),
        "order": (np.argsort(effects["effect"].to_numpy()) == np.argsort(truth)).all(),
        "error": (effects["effect"] - truth).abs().mean(),
        "covered": ((effects["low"] <= truth) & (truth <= effects["high"])).mean(),
    }


def test_the_synthetic_study(runs):
    small, large = (select(runs, f"synthetic-{rows}", "labels") for rows in (100, 2000))
    assert mean_metrics(small)["ari_default"] >= 0.95 and mean_metrics(large)["ari_default"] >= 0.98
    assert mean_metrics(large)["ari_large_m"] >= 0.15
    assert mean_metrics(small)["ari_large_m"] > mean_metrics(small)["ari_biclustering"]
    for variant, graphs in (("truth_bic", 0.3), ("default", 0.9)):
        few, many = (pd.DataFrame(marks(r, variant) for r in rs).mean() for rs in (small, large))
        assert many["graph"] >= graphs and many["signs"] == many["order"] == 1
        assert many["error"] <= 0.02 and few["signs"] >= 0.7
        assert 0.9 <= (few["covered"] + many["covered"]) / 2 <= 0.98


@pytest.mark.parametrize(
    ("dataset", "stability", "completeness", "meaning_f1"),
    [("bank", 0.5, (0.65, 0.85), 0.45), ("divorce", 0.25, (0.9, 0.96), 0.2)],
)
def test_the_real_tables(runs, dataset, stability, completeness, meaning_f1):
    paper = published("cmic").query("table == '3' and dataset == @dataset")
    for classifier, f1 in paper.set_index("classifier")["value"].drop("SVM").items():
        allowed = 0.15 if (dataset, classifier) == ("bank", "RF") else 0.08
        assert mean_metrics(select(runs, dataset, classifier))["f1"] == pytest.approx(
            f1, abs=allowed
        )
    forests = select(runs, dataset, "RF")
    metrics = mean_metrics(forests)
    assert metrics["stability_published"] >= stability and metrics["stability_default"] >= 0.7
    for variant, least in zip(("published", "default"), completeness, strict=True):
        assert np.mean([run.measure(variant, "completeness") for run in forests]) >= least
    assert np.mean([run.measure("published", "quartiles")["f1"] for run in forests]) >= meaning_f1


FURTHER_SEEDS = range(583_000, 583_030)


def default_model(classifier, data, seed):
    """With scikit-learn's settings, where the records weight some classifiers."""
    return None if classifier == "labels" else train_classifier(classifier, data, seed)[0]


def causes(data, model, seed):
    answers = data.y if model is None else model.predict(data.X)
    fitted = CMIC.as_published(random_state=seed).fit(data.X, answers)
    return fitted.graph_.in_degree("prediction")


@pytest.mark.slow
@pytest.mark.parametrize(("dataset", "least", "most"), [("bank", 6, 24), ("divorce", 1, 6)])
@pytest.mark.parametrize(
    ("classifier", "seed"),
    [("labels", 7001), ("SVM", 7002), ("DT", 7003), ("RF", 7004), ("NN", 7005), ("Ada", 7006)],
)
def test_the_number_of_causes_on_new_seeds(dataset, least, most, classifier, seed, shared_file):
    shared_file(f"data/{dataset}.csv")
    data = {"bank": load_bank, "divorce": load_divorce}[dataset]()  # with all of its columns
    assert least <= causes(data, default_model(classifier, data, seed), seed) <= most


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classifier", "under_six"),
    [("labels", 0), ("SVM", 1), ("DT", 0), ("RF", 0), ("NN", 0), ("Ada", 7)],
)
def test_few_causes_on_all_of_banks_columns(classifier, under_six, shared_file):
    shared_file("data/bank.csv")
    data = load_bank()
    counts = np.array(
        [causes(data, default_model(classifier, data, seed), seed) for seed in FURTHER_SEEDS]
    )
    assert counts.min() >= 4
    assert (counts < 6).sum() == under_six


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classifier", "under_six"),
    [("labels", 0), ("SVM", 1), ("DT", 3), ("RF", 1), ("NN", 0), ("Ada", 6)],
)
def test_the_chapter_says_how_often_bank_has_few_causes(classifier, under_six, shared_file):
    shared_file("data/bank.csv")
    counts = []
    for seed in FURTHER_SEEDS:
        data, model, _ = cmic.experiment(cmic.CmicSpec("bank", classifier, seed))
        counts.append(causes(data, model, seed))
    assert min(counts) >= 4
    assert sum(count < 6 for count in counts) == under_six
