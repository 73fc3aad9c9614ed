import pandas as pd
from markupsafe import Markup

from cpm_explain.reports.blocks import table


def test_a_table_escapes_all_but_markup_and_cuts_nothing_short():
    long = "word " * 40 + "end"
    cells = ["<script>", Markup("<b>bold</b>"), long, "two\nlines", None]
    html = table(pd.DataFrame({"<i>": cells}, dtype=object), "a < b")
    for shown in ("&lt;script&gt;", "&lt;i&gt;", "a &lt; b", "<b>bold</b>", long, "two\nlines"):
        assert shown in html
    assert "None" not in html and "NaN" not in html
