"""A report's opening sentences are true: each of their numbers is got again from the model."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from cpm_explain import explain_table
from cpm_explain.table import page, sentences
from cpm_explain.table.findings import findings, topics
from cpm_explain.table.gaps import group_findings

NUMBER = r"(?<![\w.])[−+-]?\d+(?:,\d{3})*(?:\.\d+)?"


def patients(rows=1500):
    """Smokers are older, and the model never reads `grey`, which follows age."""
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, rows)
    return pd.DataFrame(
        {
            "age": age,
            "smoker": np.where(rng.random(rows) < (age - 10) / 90, "yes", "no"),
            "bmi": rng.normal(29, 4, rows).round(1),
            "plan": rng.choice(["basic", "full"], rows),
            "grey": age + rng.integers(-4, 5, rows),
        }
    )


def cost(rows):
    heavy_smoker = (rows["smoker"] == "yes") & (rows["bmi"] >= 30)
    return 30.0 * rows["age"] + 2000 * heavy_smoker + 400 * (rows["plan"] == "full")


class Costly:
    classes_ = np.array(["cheap", "dear"])

    def __init__(self, cut):
        self.cut = cut

    def predict_proba(self, rows):
        return expit(np.outer(cost(rows) - self.cut, [-1, 1]) / 800)

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def says(text, *expected):
    """`text` holds these numbers and no other, each as exactly as it is written.

    A pair gives a number and how far off it may be.
    """
    text = re.sub(r"“.*?”|95% interval|Equation 4", "", text)
    written = [one.replace("−", "-").replace(",", "") for one in re.findall(NUMBER, text)]
    assert len(written) == len(expected), text
    for one, wanted in zip(written, expected, strict=True):
        value, slack = wanted if isinstance(wanted, tuple) else (wanted, 0)
        rounding = 0.501 * 10.0 ** -len(one.partition(".")[2])
        if "." not in one and abs(float(one)) >= 100 and isinstance(value, float):
            rounding *= 10  # Costs are written to the nearest ten.
        assert abs(float(one) - value) <= rounding + slack, f"{one} is not {value}: {text}"


def with_interval(value, error):
    """Our interval is a plain normal one, so the report's ends may be a little apart from it."""
    margin = 1.96 * error
    if margin < 1e-6:
        return [value]
    return [value, (value - margin, 0.3 * margin), (value + margin, 0.3 * margin)]


def meets(rule, rows):
    query = re.sub(r"(=|≠) ([a-z]+)", r"\1 '\2'", rule).replace(" = ", " == ")
    return rows.eval(query.replace("≥", ">=").replace("≤", "<=").replace("≠", "!="))


def equation_4(effect, summary, rows, outputs):
    rules = {one["concept"]: one["meaning"] for one in summary["effects"]}
    strata = [meets(rules[name], rows) for name in effect["adjustment"]] or [rows["age"] > 0]
    has = meets(effect["meaning"], rows)
    cells = outputs.groupby([*strata, has]).agg(["mean", "size", "var"]).unstack().fillna({})
    cells = cells[cells["size"].notna().all(axis=1)].fillna(0)
    weights = cells["size"].sum(axis=1) / cells["size"].to_numpy().sum()
    gaps = cells["mean"][True] - cells["mean"][False]
    within = (cells["var"] / cells["size"]).sum(axis=1) @ weights**2
    between = (gaps - gaps @ weights) ** 2 @ weights / len(rows)
    return with_interval(gaps @ weights, np.sqrt(within + between))


def dear(model):
    return lambda rows: 100.0 * (model.predict(rows) == "dear")


def chance(model):
    return lambda rows: 100 * model.predict_proba(rows)[:, 1]


@pytest.mark.parametrize(
    ("model", "ask", "kind"),
    [
        (cost, cost, "number"),
        (Costly(2300), dear(Costly(2300)), "label"),
        (Costly(4650), chance(Costly(4650)), "probability"),
    ],
    ids=["number", "label", "rare"],
)
def test_every_number_is_got_again_by_calling_the_model(model, ask, kind):
    rows = patients()
    report = explain_table(rows, model, protected="plan", quote=True)
    summary = report.summary
    outputs = pd.Series(ask(rows))
    assert summary["measure"]["output"] == kind and len(summary["findings"]) >= 2

    spread = [outputs.mean(), *outputs.quantile([0.05, 0.95])]
    if kind == "label":
        spread = sorted([outputs.mean(), 100 - outputs.mean()], reverse=True)
    elif kind == "probability":
        spread.insert(0, dear(model)(rows).mean())
    says(sentences.subject(summary), len(rows), *spread)

    for finding in (one for one in summary["findings"] if "concept" in one):
        (effect,) = [one for one in summary["effects"] if one["concept"] == finding["concept"]]
        columns = effect["columns"]
        assert "grey" not in columns
        edits = report.edits[report.edits["concept"] == finding["concept"]]
        before = rows.loc[edits["line"]].reset_index(drop=True)
        after = before.assign(**rows.loc[edits["donor_line"], columns].reset_index(drop=True))
        had = meets(effect["meaning"], before)
        assert (meets(effect["meaning"], after) != had).all()
        changes = pd.Series(ask(after) - ask(before)) * np.where(had, -1, 1)

        assert (" raises " if changes.mean() > 0 else " lowers ") in finding["claim"]
        _, size = finding["claim"].rsplit(" by ", 1)
        low, high = sorted(abs(effect[f"intervention_{end}"]) for end in ("low", "high"))
        unit = 1 if kind == "number" else 100
        if "beyond" in size:  # test_table_drivers.py checks an interaction's own share.
            says(size, *(unit * abs(one) for one in effect["own_share"]))
        else:
            says(size, abs(changes.mean()), unit * low, unit * high)
        # Donors are shared between edits, which widens the interval beyond the plain one.
        plain = 1.96 * changes.sem()
        unseen = 3.7 / len(edits) * changes.abs().max()  # What rows that were not edited may do.
        assert 0.95 * plain - 1e-3 <= unit * (high - low) / 2 <= 3 * plain + unseen + 1e-3

        has = meets(effect["meaning"], rows)
        counts = [int(has.sum()), 100 * has.mean(), len(edits)]
        counts += [100 * (changes != 0).mean()] if kind == "label" else []
        for curve in summary["curves"]:
            if curve["concept"] == finding["concept"]:
                for value in re.findall(rf" at ({NUMBER})", finding["evidence"]):
                    place = curve["values"].index(value)
                    low, mean, high = (unit * curve[key][place] for key in ("low", "means", "high"))
                    assert low <= np.mean(ask(rows.assign(**{columns[0]: float(value)}))) <= high
                    counts += [mean, float(value)]
        says(finding["evidence"], *counts)

        says(finding["comparison"], *equation_4(effect, summary, rows, outputs))
        if "beyond" in size:
            continue
        line = int(re.search(NUMBER, finding["example"])[0])
        row = rows.loc[[line]]
        cells = re.findall(
            r"(\w+) from ([\w.]+) to ([\w.]+)", finding["example"].split(" takes")[0]
        )
        assert cells and all(row[name].dtype.type(old) == row[name][line] for name, old, _ in cells)
        edited = row.assign(**{name: row[name].dtype.type(new) for name, _, new in cells})
        answers = finding["example"].split(" takes")[1]
        if kind == "label":
            assert answers.endswith(f"“{model.predict(row)[0]}” to “{model.predict(edited)[0]}”.")
        else:
            says(answers, *np.asarray(ask(row)), *np.asarray(ask(edited)))

    ((name, group),) = summary["protected"].items()
    ours = rows["plan"] == name
    direct = outputs[ours] - ask(rows[ours].assign(plan=group["reference"]))
    gap = outputs[ours].mean() - outputs[~ours].mean()
    error = np.hypot(outputs[ours].sem(), outputs[~ours].sem())
    (finding,) = group_findings(summary)
    says(finding["claim"], outputs[ours].mean(), outputs[~ours].mean(), *with_interval(gap, error))
    unseen = 3.7 / ours.sum() * direct.abs().max()
    ends = [(direct.mean() + side * direct.sem(), 0.6 * direct.sem() + unseen) for side in (-2, 2)]
    says(finding["evidence"], direct.mean(), *(ends if direct.sem() > 1e-6 else ()))


def test_the_headline_is_the_experiment_and_the_association_is_explained():
    def model(rows):
        return 30.0 * rows["age"] + 500 * (rows["smoker"] == "yes")

    summary = explain_table(patients(), model).summary
    age, smoker = summary["findings"]
    assert age["claim"].startswith("The prediction rises with “age”.")
    assert re.match("“smoker = (yes” raises|no” lowers) the prediction by 500 ", smoker["claim"])
    assert "also differ in “age”" in smoker["comparison"]
    assert "found in each half" in smoker["evidence"]
    (curve,) = summary["curves"]
    slopes = np.diff(curve["means"]) / np.diff(np.array(curve["values"], dtype=float))
    np.testing.assert_allclose(slopes, 30)
    assert page.body(summary).count("mean answer at") == 1


def test_predictions_alone_are_only_said_to_go_with_a_rule():
    rows = patients(600)
    outputs = cost(rows)
    summary = explain_table(rows.assign(cost=outputs), prediction="cost").summary
    assert summary["findings"]
    for finding in summary["findings"]:
        (effect,) = [one for one in summary["effects"] if one["concept"] == finding["concept"]]
        has = meets(effect["meaning"], rows)
        assert " goes with " in finding["claim"]
        sides = [outputs[has].mean(), outputs[~has].mean()]
        figure = equation_4(effect, summary, rows, outputs)
        says(finding["evidence"], int(has.sum()), 100 * has.mean(), *sides, *figure)
    shown = re.sub(r"<img.*?>|<li>Unstable.*?</li>", "", page.body(summary), flags=re.DOTALL)
    assert not re.search(r"(?i)\b(chang|rais|lowers|drives|experiment)", shown)


def test_a_large_driver_is_stated_even_if_its_rule_does_not_recur():
    def model(rows):
        return 30.0 * rows["age"] + 500 * (rows["smoker"] == "yes")

    summary = explain_table(patients(), model).summary
    for row in summary["effects"]:
        row.update(flag="unstable", recurs=0.5)
    stated, smoker = findings(topics(summary), summary)
    assert "smoker" in smoker["claim"]
    assert "“age " in stated["claim"] and "its wording is unsure" in stated["evidence"]


def test_a_vote_among_columns_that_agree_is_not_called_chance():
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.5
    votes = pd.DataFrame({f"vote {i}": truth ^ (rng.random(400) < 0.01) for i in range(7)})
    [finding] = explain_table(votes, lambda rows: rows.sum(axis=1) >= 4).summary["findings"]
    assert "because the columns repeat each other" in finding["claim"]
