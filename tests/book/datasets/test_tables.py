import zipfile
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest

from cpm_book.datasets import fetch, tabular
from cpm_book.datasets.fetch import DataUnavailable


@pytest.fixture
def no_data(monkeypatch, tmp_path):
    monkeypatch.setenv("CPM_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("CPM_CACHE_DIR", str(tmp_path))


def test_the_published_tables(shared_file):
    shared_file("data/bank.csv")
    bank, full, divorce = tabular.load_bank(), tabular.load_bank(full=True), tabular.load_divorce()
    assert (bank.X.shape, (bank.y == "yes").sum()) == ((4521, 16), 521)
    assert (full.X.shape, (full.y == "yes").sum()) == ((45211, 16), 5289)
    assert (divorce.X.shape, divorce.y.sum(), divorce.X.columns[-1]) == ((170, 54), 84, "Q54")


@pytest.mark.parametrize("load", [tabular.load_bank, tabular.load_divorce])
def test_a_missing_table_names_the_cure(no_data, load):
    with pytest.raises(DataUnavailable, match="set CPM_DATA_DIR"):
        load()
    assert tabular.load_breast_cancer().y.sum() == 212


def test_bank_is_read_from_the_downloaded_archive(no_data, monkeypatch, tmp_path):
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        archive.writestr("bank.csv", '"age";"y"\n30;"no"\n')
    monkeypatch.setattr(fetch, "locate", lambda file: tmp_path / "download.zip")
    assert tabular.load_bank().X.to_dict("list") == {"age": [30]}


def test_divorce_from_openml_is_checked(no_data, monkeypatch):
    frame = pd.DataFrame(np.full((170, 54), 2)).assign(
        label=pd.Categorical(["1"] * 84 + ["0"] * 86)
    )
    answers = [frame, frame.head(150), URLError("down")]

    def fetch_openml(**query):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return SimpleNamespace(frame=answer)

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch_openml)
    monkeypatch.setattr(fetch, "offline", lambda: False)
    assert tabular.load_divorce().y.sum() == 84
    for cause in ("not the published table", "OpenML failed"):
        with pytest.raises(DataUnavailable, match=cause):
            tabular.load_divorce()
