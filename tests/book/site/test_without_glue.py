import pytest

from cpm_book.site.without_glue import without_glue

IMPORT = "from cpm_book.lessons import"


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("x = 1\nglue(x=x)\nx", "x = 1\nx"),
        ("x = 1\n\nglue(\n    x=x,  # why\n)", "x = 1"),
        ("glue(x=1)", ""),
        ("for x in y:\n    glue(**{x: 1})\nprint(y)", "print(y)"),
        ("for x in y:\n    print(x)\n    glue(x=x)", "for x in y:\n    print(x)"),
        ("print('glue(x=1)')\nunglue(x)", "print('glue(x=1)')\nunglue(x)"),
        (f"{IMPORT} glue\nx = 1", "x = 1"),
        (f"{IMPORT} glue, table", f"{IMPORT} table"),
        (f"{IMPORT} figure, glue", f"{IMPORT} figure"),
        (f"{IMPORT} figure, glue, table", f"{IMPORT} figure, table"),
        (f"{IMPORT} (\n    glue,\n    table,\n)", f"{IMPORT} (\n    table,\n)"),
    ],
)
def test_glue_is_left_out_and_all_else_stays(code, shown):
    assert without_glue(code) == shown
