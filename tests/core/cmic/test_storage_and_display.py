import json
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from cpm_book.datasets.synthetic import lender
from cpm_core import CMIC, InputError
from cpm_core.plots import BLUE
from cpm_explain.table.search import search_in_words

matplotlib.use("agg")
FIXTURES = Path(__file__).parents[2] / "fixtures" / "cmic-v1"


@pytest.mark.parametrize("build", [CMIC, CMIC.as_published])
def test_saving_loses_nothing(applicants, build, tmp_path):
    X = applicants.rename(columns={"age": 7})
    X.loc[::7, "spending"] = np.nan
    own = {"unknown": {"spending": None}, "young": {7: (None, 30), "car": ["none", "used"]}}
    cmic = build(lender, extra_concepts=own, forbidden=(("young", "A1"),), random_state=4).fit(X)
    cmic.save(tmp_path / "saved")
    loaded = CMIC.load(tmp_path / "saved", lender)
    pd.testing.assert_frame_equal(loaded.effects_, cmic.effects_)
    pd.testing.assert_frame_equal(loaded.transform(X), cmic.transform(X))
    pd.testing.assert_frame_equal(loaded.flip_test(X), cmic.flip_test(X))
    assert loaded.get_params() == cmic.get_params() and loaded._repr_html_() == cmic._repr_html_()
    assert list(loaded.graph_.edges) == list(cmic.graph_.edges) and loaded.search_ == cmic.search_
    [file] = (tmp_path / "saved").iterdir()
    json.loads(file.read_bytes(), parse_constant=pytest.fail)
    with pytest.raises(InputError, match="asks the model"):
        CMIC.load(file).flip_test(X)


def test_format_version_1_still_loads():
    cmic = CMIC.load(FIXTURES)
    rows = pd.DataFrame({"size": [1.0, 9.0, np.nan], "colour": ["red", "blue", "red"]})
    assert cmic.transform(rows).to_dict("list") == {
        "small red": [1, 0, 0],
        "A1": [0, 1, 0],
        "A2": [1, 0, 0],
    }
    assert (
        cmic.effects_.set_index("concept").loc["small red", "meaning"]
        == "size ≤ 3 and colour = red"
    )


def test_format_version_2_loads_with_its_alternatives_roots_and_curves():
    cmic = CMIC.load(FIXTURES.with_name("cmic-v2"))
    rows = pd.DataFrame({"size": [1.0, 9.0, 5.0], "colour": ["blue", "red", "blue"]})
    assert cmic.transform(rows)["small or red"].tolist() == [1, 1, 0]
    assert cmic.roots == ("small or red",)
    heights = cmic.curves_["mean"] - 2 * cmic.curves_["value"].astype(float)
    assert len(heights) > 3 and heights.tolist() == pytest.approx([0.5] * len(heights))


def test_format_version_3_says_how_it_was_searched_and_earlier_ones_do_not(tmp_path):
    cmic = CMIC.load(FIXTURES.with_name("cmic-v3"))
    assert cmic.transform(pd.DataFrame({"size": [5.0, 6.0]}))["A1"].tolist() == [0, 1]
    assert "found in 30 rows, and looked for again in 30 other rows" in search_in_words(
        cmic.search_
    )
    CMIC.load(FIXTURES.with_name("cmic-v2")).save(tmp_path)
    assert CMIC.load(FIXTURES).search_ is None and CMIC.load(tmp_path).search_ is None


@pytest.mark.parametrize(
    ("version", "change"),
    [
        (1, lambda content: content["meanings"].popitem()),
        (1, lambda content: content["effects"].pop()),
        (1, lambda content: content.pop("graph")),
        (2, lambda content: content["effects"][0].update(effect=0.123)),
        (2, lambda content: content.pop("alternatives")),
        (2, lambda content: content.pop("checksum")),
        (3, lambda content: content["search"].update(searched=1)),
    ],
)
def test_a_missing_or_altered_part_is_refused(version, change, tmp_path):
    content = json.loads((FIXTURES.with_name(f"cmic-v{version}") / "cmic.json").read_bytes())
    change(content)
    (tmp_path / "cmic.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        CMIC.load(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no cmic.json"),
        ("{", "damaged"),
        ('{"format_version": 1}', "damaged"),
        ('{"format_version": 99}', "Upgrade"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    if text:
        (tmp_path / "cmic.json").write_text(text)
    with pytest.raises(InputError, match=message):
        CMIC.load(tmp_path)


def test_saving_onto_a_file_is_refused(explained, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="is a file"):
        explained.save(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_users_text_stays_text():
    name, level = r"<b>$\frac{$ {0}", "<script>$x_$"
    X = pd.DataFrame({name: [level, "b", "c", "b"] * 20, "<i>": range(80)})
    own = {r"$\bad{$<u>": {"<i>": (40, None), name: level}}
    cmic = CMIC(lambda rows: np.where(rows[name] == level, "z<p>$^$", "a"), extra_concepts=own).fit(
        X
    )
    html = cmic._repr_html_()
    assert "&lt;script&gt;$x_$" in html
    assert not any(tag in html for tag in ("<script>", "<b>", "<i>", "<u>", "z<p>"))
    for plot in (cmic.plot_graph, cmic.plot_effects):
        figure = Figure()
        plot(figure.subplots())
        figure.draw_without_rendering()  # Raises if any of it is read as mathematics.
    assert any(name in label.get_text() for label in figure.axes[0].get_yticklabels())


def test_plots_show_the_results(explained):
    graph, effects = Figure().subplots(1, 2)
    ax = explained.plot_graph(graph)
    nodes = zip(ax.texts, ax.patches, strict=False)
    blue = [text.get_text() for text, box in nodes if to_hex(box.get_facecolor()) == BLUE.lower()]
    causes = explained.graph_.predecessors("prediction")
    meanings = {f"{name}: {explained.concepts_.meanings[name]}" for name in causes}
    assert {" ".join(text.split()) for text in blue} == meanings
    _, dots, diamonds = explained.plot_effects(effects).lines
    assert list(dots.get_xdata()) == explained.effects_["effect"].tolist()
    assert list(diamonds.get_xdata()) == explained.effects_["intervention"].tolist()


def test_an_explanation_with_no_concepts_can_be_shown_and_saved(applicants, tmp_path):
    CMIC().fit(applicants, np.arange(600) % 2).save(tmp_path)
    cmic = CMIC.load(tmp_path)
    assert "No concept was found" in cmic._repr_html_() and "CMIC" in CMIC()._repr_html_()
    assert cmic.transform(applicants).shape == (600, 0)
    graph, effects = Figure().subplots(1, 2)
    assert (
        len(cmic.plot_graph(graph).texts) == 1 and not cmic.plot_effects(effects).get_yticklabels()
    )
