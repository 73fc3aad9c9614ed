"""The benchmark's arithmetic, on a tiny model. No time is asserted."""

import json

import pytest
import tiny

from cpm_book.bench import proxies, reference, report


@pytest.mark.integration
def test_each_ratio_is_the_quotient_of_two_measured_rates(cpm, monkeypatch):
    monkeypatch.setattr(report, "load_cebab", tiny.corpus)
    monkeypatch.setattr(report, "new_black_box", lambda *_: tiny.black_box())
    monkeypatch.setattr(report, "matmul_peak", lambda: 1e9)
    monkeypatch.setattr(report, "structure_ratios", lambda: {"stand-in": {"ratio": 1.0}})
    pairs_read = []
    tokenized = reference.tokenized

    def counted(batch, *others, **options):
        pairs_read.append(len(batch.texts))
        return tokenized(batch, *others, **options)

    def seconds_of(work):
        """The reference takes a second for each pair that it reads, and all else takes two."""
        pairs_read.clear()
        work()
        return sum(pairs_read) or 2.0

    monkeypatch.setattr(reference, "tokenized", counted)
    monkeypatch.setattr(proxies, "seconds_of", seconds_of)
    code, out, _ = cpm("bench", "--json")
    measured = json.loads(out)
    assert code == 0 and measured["precision"] == "fp32"

    rates, ratios = measured["pairs_per_second"], measured["ratios"]
    assert rates["hi_reference"] == rates["in_reference"] == rates["explain_reference"] == 1
    assert ratios["explain_all_concepts"] == rates["explain"]
    assert ratios["hi_train_book"] == rates["hi_book"] / rates["hi_reference"]
    assert measured["ratios_with_setup"]["hi_train_book"] < ratios["hi_train_book"]
    assert measured["scaling"]["pairs_ratio"] == 10 and "hi_vs_pyvene" in report.in_words(measured)
