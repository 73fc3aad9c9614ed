"""The checksums that a chapter gets when it runs."""

from pathlib import Path

import nbformat

from cpm_book.site import checksums

ROOT = Path(__file__).parents[3]
RECORD = "cmic/divorce-dt-100"


def test_checksums_of_format_1_tell_edited_code_from_altered_output():
    def opened():
        return nbformat.read(ROOT / "tests" / "fixtures" / "checksums_v1.ipynb", as_version=4)

    assert checksums.mismatches(opened()) == [] and checksums.records_of(opened()) == [RECORD]
    prose, code, output, fewer = (opened() for _ in range(4))
    prose.cells[0].source += " Reworded."
    code.cells[1].source += " + 1"
    output.cells[1].outputs[0].text = "43\n"
    del fewer.cells[1]
    assert checksums.mismatches(prose) == []
    assert checksums.mismatches(code) == [
        "code cell 1 was edited after it ran, so its output is stale"
    ]
    assert checksums.mismatches(output) == ["the stored output of code cell 1 was altered"]
    assert "added or removed" in checksums.mismatches(fewer)[0]
