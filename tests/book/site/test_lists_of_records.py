"""`cpm verify` compares each chapter's list of records with those that its cells use."""

import json
import shutil
from pathlib import Path

import nbformat
import pytest

from cpm_book.site import checksums

RESULTS = Path(__file__).parents[3] / "data" / "results"
RECORDS = [
    "text/cebab-lstm-book-seed0-black_box-none-8aaf463a",
    "text/cebab-lstm-book-seed0-hi-human",
]
# It reads only the arrays, which stay open for the next chapter in the same process.
CODE = """from cpm_book.runs.measures import Run
arrays = Run("lstm", "hi").records()[0].arrays"""


@pytest.mark.integration
def test_a_list_that_was_cut_or_padded_is_named(tiny_book, cpm):
    lists = {f"cut{number}": [] for number in range(3)} | {"whole": RECORDS[1:], "padded": RECORDS}
    paths = tiny_book(**{name: [(CODE, "recorded")] for name in lists})
    for path, listed in zip(paths, lists.values(), strict=True):
        notebook = checksums.add_checksums(nbformat.read(path, as_version=4))
        notebook.metadata["cpm"]["records"] = listed
        nbformat.write(notebook, path)
    for record in RECORDS:
        shutil.copytree(RESULTS / record, f"data/results/{record}")
    code, out, _ = cpm("verify", "--json")
    causes = {Path(one["where"]).stem: one["cause"] for one in json.loads(out)["problems"]}
    assert code == 1 and list(causes) == ["cut0", "cut1", "cut2", "padded"]
    assert RECORDS[1] in causes["cut0"] and RECORDS[0] in causes["padded"]
