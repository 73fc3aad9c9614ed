"""`python -m cpm_core` is a released way to run the `cpm` command."""

from importlib import import_module

import_module("cpm_core.cli").main()
