"""The benchmark's arithmetic, on a tiny model. No time is asserted."""

import json

import pytest
import tiny

from cpm_book.bench import proxies, report


@pytest.mark.integration
def test_each_ratio_is_the_quotient_of_two_measured_rates(cpm, monkeypatch):
    monkeypatch.setattr(report, "load_cebab", tiny.corpus)
    monkeypatch.setattr(report, "new_black_box", lambda *_: tiny.black_box())
    monkeypatch.setattr(report, "matmul_peak", lambda: 1e9)
    monkeypatch.setattr(report, "structure_ratios", lambda: {"stand-in": {"ratio": 1.0}})
    monkeypatch.setattr(proxies, "seconds_of", lambda work: (work(), 2.0)[1])
    code, out, _ = cpm("bench", "--json")
    measured = json.loads(out)
    assert code == 0 and measured["precision"] == "fp32"

    # With every timing the same, a ratio only counts the work on each side.
    rates, ratios = measured["pairs_per_second"], measured["ratios"]
    assert ratios["explain_all_concepts"] == proxies.EXPLAINED_TEXTS / proxies.REFERENCE_TEXTS
    assert rates["hi_reference"] == proxies.REFERENCE_PAIRS * proxies.PLAIN_STEPS / 2
    assert ratios["hi_train_book"] == rates["hi_book"] / rates["hi_reference"]
    assert measured["ratios_with_setup"]["hi_train_book"] < ratios["hi_train_book"]
    assert measured["scaling"]["pairs_ratio"] == 10 and "hi_vs_pyvene" in report.in_words(measured)
