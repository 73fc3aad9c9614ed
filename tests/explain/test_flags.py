"""Each flag goes through the real command, and changes what summary.json says."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny

AGES = np.resize(np.arange(20, 60), 80)
OLD = np.where(AGES >= 40, "yes", "no")


@pytest.fixture
def table(cpm, elsewhere):
    """Explain the column `answer` of a file, and return the summary or else the error."""

    def run(file, *flags):
        out = elsewhere / "-".join(["out", *map(str, flags)])
        code, _, error = cpm("explain", "table", file, "--prediction=answer", "--out", out, *flags)
        return error if code else json.loads((out / "summary.json").read_bytes())

    return run


def save(columns, **options):
    pd.DataFrame(columns).to_csv("in.csv", index=False, **options)
    return "in.csv"


def test_sheet(table):
    with pd.ExcelWriter("in.xlsx") as book:
        clients = pd.DataFrame({"age": AGES, "answer": OLD})
        clients.to_excel(book, sheet_name="Long", index=False)
        clients.head(40).to_excel(book, sheet_name="Short", index=False)
    assert table("in.xlsx")["rows"] == 80
    assert table("in.xlsx", "--sheet", "short")["rows"] == 40


def test_encoding(table):
    file = save({"town": np.where(AGES >= 40, "Łódź", "Ełk"), "answer": OLD}, encoding="cp1250")
    assert "--encoding cp1250" in table(file, "--ignore", "Łódź"), "the warning precedes the error"
    summary = table(file, "--encoding", "cp1250", "--quote")
    assert {row["cells"]["town"] for row in summary["examples"]} == {"Łódź", "Ełk"}


@pytest.mark.parametrize(
    ("pattern", "flag", "choice", "first"),
    [
        ("1.2{}", "--decimal", "point", "1.22"),
        ("1.2{}", "--decimal", "comma", "1220"),
        ("01/02/20{}", "--dates", "day-first", "2020-02-01"),
        ("01/02/20{}", "--dates", "month-first", "2020-01-02"),
    ],
)
def test_decimal_and_dates(table, pattern, flag, choice, first):
    file = save({"x": [pattern.format(age) for age in AGES], "answer": OLD}, sep=";")
    assert f"{flag} {choice}" in table(file)
    assert table(file, flag, choice, "--row", 2)["examples"][0]["cells"] == {"x": first}


def test_categorical(table):
    file = save({"shop": AGES % 4, "answer": np.where(AGES % 4 == 2, "yes", "no")})
    assert table(file)["columns"][0]["kind"] == "number"
    summary = table(file, "--categorical", "shop")
    assert summary["columns"][0]["kind"] == "category"
    assert summary["effects"][0]["meaning"] == "shop = 2"


def test_output_class_and_threshold(table):
    file = save({"age": AGES, "answer": AGES / 100})
    summary = table(file, "--output", "probability", "--class", "late")
    assert (summary["measure"]["output"], summary["measure"]["class"]) == ("probability", "late")
    assert table(file, "--threshold", 0.5)["predictions"] == {"no": 0.75, "yes": 0.25}


def test_concepts_and_protected(table):
    Path("mine.txt").write_text("older: age >= 30\nroots: older\n")
    file = save({"age": AGES, "answer": OLD})
    summary = table(file, "--concepts", "mine.txt", "--protected", "older")
    assert (summary["own_concepts"], summary["roots"]) == ({"older": "age ≥ 30"}, ["older"])
    assert summary["protected"]["no"]["gap"] == pytest.approx(-2 / 3)
    Path("mine.txt").write_text("older: age >= 31\n")
    assert "other data or options" in table(file, "--concepts", "mine.txt", "--protected", "older")


def test_max_concepts(table):
    ticks = pd.DataFrame(np.random.default_rng(0).integers(2, size=(200, 3)), columns=list("abc"))
    file = save(ticks.assign(answer=ticks @ [1.5, 2.5, 3.25]))
    assert len(table(file)["effects"]) >= 3
    assert len(table(file, "--max-concepts", 2)["effects"]) == 2


@pytest.mark.integration
@pytest.mark.parametrize("flags", [["--sheet", "Short"], ["--encoding", "cp1250"]])
def test_the_text_commands_sheet_encoding_and_max_texts(cpm, elsewhere, tiny_backbone, flags):
    reviews = tiny.corpus().exclusive[["text", "food"]].replace({"negative": "zła"})
    if "--sheet" in flags:
        with pd.ExcelWriter(file := "in.xlsx") as book:
            reviews.to_excel(book, sheet_name="Long", index=False)
            reviews.head(100).to_excel(book, sheet_name="Short", index=False)
    else:
        file = save(reviews.head(100), encoding="cp1250")
    quick = ["--concepts=food", "--steps=1", "--examples=0", "--max-texts=60", "--out=out"]
    assert cpm("explain", "text", file, "--model", tiny_backbone, *quick, *flags)[0] == 0
    summary = json.loads(Path("out/summary.json").read_bytes())
    assert (summary["rows"], summary["texts"]) == (100, 60)
    assert "zła" in summary["concepts"]["food"]


def test_help_imports_no_large_library():
    script = """
import sys
from cpm_book.cli import app
for command in ([], ["explain", "table"], ["explain", "text"]):
    app([*command, "--help"], standalone_mode=False)
sys.exit(", ".join({"numpy", "pandas", "torch"} & set(sys.modules)) or 0)
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "--max-concepts" in finished.stdout and "--max-texts" in finished.stdout


def test_missing(table):
    file = save({"region": np.where(AGES >= 40, "?", "EU"), "age": AGES % 7, "answer": OLD})
    assert table(file)["columns"][0]["missing"] == 40
    summary = table(file, "--missing", "none")
    assert summary["columns"][0]["missing"] == 0
    assert summary["effects"][0]["meaning"] in ("region = ?", "region = EU")
