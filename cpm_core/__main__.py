"""`python -m cpm_core` runs the `cpm` command, for a notebook that has no `cpm` on its PATH."""

import runpy

runpy.run_module("cpm_book", run_name="__main__")
