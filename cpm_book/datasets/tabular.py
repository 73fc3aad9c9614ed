"""Real tables: the CMIC paper's two from the UCI repository, and one that ships in scikit-learn."""

import socket
import zipfile
from dataclasses import dataclass

import pandas as pd

from cpm_book.datasets import fetch
from cpm_book.datasets.fetch import DataFile

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
BANK_ARCHIVE = DataFile(
    "bank.zip",
    f"{_UCI}/00222/bank.zip",
    "99d7e8eb12401ed278b793984423915411ea8df099e1795f9fefe254f513fe5e",
)
BANK = DataFile(
    "bank.csv", BANK_ARCHIVE.url, "dc8d576e9bda0f41ee891251bd84bab9a39ce576cba715aac08adc2374a01fde"
)
BANK_FULL = DataFile(
    "bank-full.csv",
    BANK_ARCHIVE.url,
    "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d",
)
DIVORCE = DataFile(
    "divorce.csv",
    f"{_UCI}/00497/divorce.rar",
    "eea58215489e3073d6173a3246e14d741a60bab04ccbd47c1d0a9e6467b2af85",
)
_DIVORCE_ON_OPENML = 46756


@dataclass(frozen=True)
class TableData:
    """Features and true labels, under the name to show beside any result."""

    name: str
    X: pd.DataFrame
    y: pd.Series


def load_bank(full: bool = False) -> TableData:
    """Bank Marketing (Moro, Rita and Cortez; CC BY 4.0): did a client open a term deposit?

    The paper uses the authors' sample of 4,521 calls. `full` gives all 45,211.
    """
    file = BANK_FULL if full else BANK
    if path := fetch.find(file):
        frame = pd.read_csv(path, sep=";")
    else:
        with zipfile.ZipFile(fetch.locate(BANK_ARCHIVE)) as archive, archive.open(file.name) as csv:
            frame = pd.read_csv(csv, sep=";")
    name = "Bank Marketing (full)" if full else "Bank Marketing"
    return TableData(name, frame.drop(columns="y"), frame["y"])


def load_divorce() -> TableData:
    """Divorce Predictors (Yöntem, Adem, İlhan and Kılıçarslan; CC BY 4.0).

    170 people rate 54 statements, named Q1 to Q54 as in the paper, from 0 to 4. 1 is divorced.
    """
    path = fetch.find(DIVORCE)
    frame = pd.read_csv(path, sep=";") if path else _divorce_from_openml()
    frame.columns = pd.Index([*(f"Q{i + 1}" for i in range(54)), "divorced"])
    return TableData("Divorce", frame.drop(columns="divorced"), frame["divorced"])


def _divorce_from_openml() -> pd.DataFrame:
    """The publisher's own download is a RAR archive, which Python cannot open."""
    if fetch.offline():
        raise fetch.unavailable_error(DIVORCE, "CPM_OFFLINE forbids downloads")
    from sklearn.datasets import fetch_openml

    old_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(fetch.TIMEOUT_SECONDS)  # fetch_openml has no time-out of its own.
    try:
        home = str(fetch.download_dir())
        frame = fetch_openml(data_id=_DIVORCE_ON_OPENML, data_home=home, n_retries=1).frame
        frame = frame.astype(float).astype("int64")
    except (OSError, ValueError) as error:
        cause = f"the download from OpenML failed ({type(error).__name__})"
        raise fetch.unavailable_error(DIVORCE, cause) from error
    finally:
        socket.setdefaulttimeout(old_timeout)
    if (
        frame.shape != (170, 55)
        or frame.iloc[:, -1].sum() != 84
        or not frame.isin(range(5)).all(axis=None)
    ):
        raise fetch.unavailable_error(DIVORCE, "OpenML's copy is not the published table")
    return frame


def load_breast_cancer() -> TableData:
    """Wisconsin breast cancer (Wolberg, Street and Mangasarian). It needs no download."""
    from sklearn import datasets

    bunch = datasets.load_breast_cancer(as_frame=True)
    return TableData("Wisconsin breast cancer", bunch.data, (1 - bunch.target).rename("malignant"))
