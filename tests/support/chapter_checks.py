"""A pytest plugin for nbval. Without the real data every cell still runs, but those tagged
`needs-data` are not compared with their stored outputs, and are listed."""

import os
from pathlib import Path

import pytest

from cpm_book.datasets import catalogue

SHARED = Path(__file__).resolve().parents[3] / "shared"
MISSING = "CPM_TESTS_LACK_DATA"  # in the environment, which xdist's workers inherit
# The longest go first, so that both workers end together. The tour trains the black box that cpm_hi
# and cpm_in share, and black_box does not wait for it.
FIRST = ("text/tour", "text/black_box", "text/cpm_hi", "text/cpm_in", "beyond/", "results/")
not_compared = []


def pytest_configure(config):
    os.environ["PYTHONSTARTUP"] = str(Path(__file__).with_name("collect_less_often.py"))
    if hasattr(config, "workerinput") or not (causes := catalogue.unavailable()):
        return
    if SHARED.is_dir():
        raise pytest.UsageError(
            f"../shared exists, so nothing may be skipped. {' '.join(causes.values())}"
        )
    os.environ["CPM_OFFLINE"] = os.environ[MISSING] = "1"


def turn(item):
    early = [number for number, part in enumerate(FIRST) if part in item.nodeid]
    return early[0] if early else len(FIRST)


def pytest_collection_modifyitems(items):
    items.sort(key=turn)
    for item in items if os.environ.get(MISSING) else ():
        if "needs-data" in item.cell.metadata.get("tags", []):
            item.options["check"] = False
            item.user_properties.append(("compared", False))


def pytest_runtest_logreport(report):
    if report.when == "call" and dict(report.user_properties).get("compared") is False:
        not_compared.append(report.nodeid)


def pytest_terminal_summary(terminalreporter):
    if not_compared:
        terminalreporter.section("run on the embedded data, and so not compared")
        terminalreporter.write_line("\n".join(not_compared))
