"""The concepts file: each rule picks the rows that pandas picks, and a mistake names its line."""

import numpy as np
import pandas as pd
import pytest

from cpm_core import CMIC
from cpm_core.errors import InputError
from cpm_explain import explain_table
from cpm_explain.reading.source import Source
from cpm_explain.table.own_concepts import read_concepts

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "age": rng.integers(18, 80, 200),
        "job": rng.choice(["clerk", "retired", "R and D", "bus driver", None], 200),
        "net income": np.where(rng.random(200) < 0.1, np.nan, rng.normal(0, 2, 200).round(1)),
        "joined": pd.date_range("2024-01-01", periods=200),
        "insured": rng.random(200) < 0.5,
    }
)
age, job, income, joined, insured = (ROWS[name] for name in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "mine.txt").write_bytes(text.encode(encoding))
        own = read_concepts(tmp_path / "mine.txt", Source.of_frame(ROWS))
        return own, own.rules(ROWS)

    return read


RULES = {
    "age >= 60": age >= 60,
    "'age < 60'": age < 60,
    "60 < Age": age > 60,
    "30 ≤ age < 40": (age >= 30) & (age < 40),
    "age between 30 and 40 AND job = Clerk": age.between(30, 40) & (job == "clerk"),
    "age < 25 or age > 70 and insured = true": (age < 25) | ((age > 70) & insured),
    "(age < 25 or age > 70) and insured is true": ((age < 25) | (age > 70)) & insured,
    "age not in {30, 31, 50}": ~age.isin([30, 31, 50]),
    "age in [30, 31, 50]  # a comment": age.isin([30, 31, 50]),
    "job in {bus driver, 'R and D'}": job.isin(["bus driver", "R and D"]),
    "job != clerk": (job != "clerk") & job.notna(),
    "job is missing or job == “R and D”": job.isna() | (job == "R and D"),
    "net income > -0.5": income > -0.5,
    "(`net income` ≤ −1.5 or missing) and age ≥ 40": ~(income > -1.5) & (age >= 40),
    "net income is not missing": income.notna(),
    "joined > 2024-03-01 and joined <= 2024-04-01 12:00": joined.between(
        "2024-03-02", "2024-04-01"
    ),
}


def test_each_rule_picks_the_rows_that_pandas_does(read):
    own, rules = read("\n".join(f"rule {i}: {text}" for i, text in enumerate(RULES)))
    cmic = CMIC(concepts="none", extra_concepts=rules, graph_score="bic").fit(ROWS, age > 50)
    members = cmic.transform(ROWS)
    for i, (text, expected) in enumerate(RULES.items()):
        assert members[f"rule {i}"].tolist() == expected.tolist(), text
        assert own.members(f"rule {i}", ROWS).tolist() == expected.tolist(), text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows(read, encoding):
    own, _ = read("---\r\n# Für später\r\n\r\nRoots: [Älter]\r\nälter :\tage>=60 \r\n", encoding)
    assert (own.texts, own.roots) == ({"älter": "age≥60"}, ["älter"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b age > 3", "a name, a colon and a rule"),
        ("b: agee > 30", "Did you mean 'age'"),
        ("b: job = retierd", "Did you mean 'retired'"),
        ("b: job = R and D", "Expected a test of 'D'.*quotation marks"),
        ("b: job > clerk", "no order"),
        ("b: age > 1,000", "found ','"),
        ("b: age > old", "holds numbers, and 'old' is not one"),
        ("b: joined > 01/02/2024", "as 2024-12-31"),
        ("b: (age > 30", r"Expected '\)'"),
        ("b: age > 30 and", "Expected a column"),
        ("b: job = 'clerk", "cannot be read"),
        ("b:", "Expected a column"),
        ("b: age > 60 and age < 30", "holds for no row"),
        ("b: age > 0", "holds for every row"),
        ("A: age > 30", "already taken"),
        ("prediction: age > 30", "already taken"),
        ("roots: b", "Unknown concept 'b'"),
        ("b: " + "(" * 2000, "nested"),
        ("b: " + " and ".join(["(age > 30 or job = clerk)"] * 40), "alternatives"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_names_its_line(read, line, message):
    with pytest.raises(InputError, match=f"^Line 4 of mine.txt: .*{message}"):
        read(f"# Mine\na: age > 40\n\n{line}\n")


def test_nothing_in_the_file_is_run(read, tmp_path):
    for rule in ("{}", "age > {}", "job = `{}`"):
        with pytest.raises(InputError, match="^Line 1"):
            read("a: " + rule.format(f"open({str(tmp_path / 'ran')!r}, 'w')"))
    assert not (tmp_path / "ran").exists()


def test_own_concepts_are_findings_in_the_users_words_and_roots_have_no_cause():
    def model(rows):
        return 10 * ((rows["age"] >= 65) | (rows["job"] == "retired")) + 0.5

    concepts = {"covered": "insured = true", "older": "age >= 50"}
    concepts |= {"pensioner": "age >= 65 or job = retired"}
    free = explain_table(ROWS, model, concepts=concepts, as_="number").summary
    caused = {effect for _, effect in free["graph"]["edges"]} & {"older", "pensioner"}
    assert caused, "or the roots below would show nothing"
    concepts["roots"] = sorted(caused)
    summary = explain_table(ROWS, model, concepts=concepts, as_="number", ignore="insured").summary
    assert not caused & {effect for _, effect in summary["graph"]["edges"]}
    claims = {finding["concept"]: finding["claim"] for finding in summary["findings"]}
    assert claims["pensioner"].startswith("“pensioner” raises the prediction by 10.0 ")
    assert "Your rule “age ≥ 65 or job = retired”" in str(summary["findings"])
    assert claims["covered"].endswith("did not change the prediction in any edit.")
