"""What `cpm bench` measures and prints."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any

import pandas as pd

from cpm_book.bench.proxies import ALL_LAYERS, TrainingBenchmark, matmul_peak, scaling
from cpm_book.bench.ratios import RATIOS, ratio_table
from cpm_book.bench.structure import structure_ratios
from cpm_book.datasets.cebab import load_cebab
from cpm_book.runs.black_boxes import machine_details, peak_memory_gb
from cpm_book.runs.records import provenance
from cpm_book.runs.scores import text_records
from cpm_core.errors import InputError
from cpm_core.proxy.loading import new_black_box
from cpm_core.proxy.networks import hardware


def measure(say: Callable[[str], None]) -> dict[str, Any]:
    if absent := [peer for peer in ("pyvene", "pgmpy") if not find_spec(peer)]:
        raise InputError(
            f'The benchmark needs {" and ".join(absent)}. In the checkout: pip install ".[bench]"'
        )
    with redirect_stdout(sys.stderr):  # the peers print as they are imported
        return _measure(say)


def _measure(say: Callable[[str], None]) -> dict[str, Any]:
    corpus = load_cebab()
    peak = matmul_peak()
    # Speed does not depend on the weights, so the head is left untrained.
    black_box = new_black_box("bert", corpus.classes, 0)
    say("[1/6] CPM_HI in the book profile")
    benchmark = TrainingBenchmark(black_box, corpus)
    rates = {"hi_book": benchmark.ours("hi", {})}
    flops = benchmark.flops_per_pair("hi", {})
    say("[2/6] Ten times the pairs")
    growth = scaling(black_box, corpus)
    book_memory = peak_memory_gb()
    say("[3/6] Both proxies with every layer trained, and their reference steps")
    for method in ("hi", "in"):
        rates[f"{method}_all_layers"] = benchmark.ours(method, ALL_LAYERS)
        rates[f"{method}_reference"] = benchmark.reference(method)
    say("[4/6] pyvene")
    rates["hi_pyvene"] = benchmark.pyvene()
    say("[5/6] Explaining")
    rates["explain"], rates["explain_reference"] = benchmark.explaining()
    say("[6/6] CMIC's structure search, and pgmpy's")
    structure = structure_ratios()

    peak = max(peak, matmul_peak())
    recorded = [one["peak_memory_gb"] for one in text_records() if one["spec"]["profile"] == "book"]
    return {
        "format_version": 1,
        "precision": hardware.precision(hardware.device()),
        "ratios": {name: rates[ours] / rates[theirs] for name, (ours, theirs) in RATIOS.items()},
        "ratios_with_setup": {
            name: 1 / (1 / rates[ours] + benchmark.setup_per_pair) / rates[theirs]
            for name, (ours, theirs) in RATIOS.items()
            if "_train_" in name
        },
        "pairs_per_second": rates,
        "matmul_peak_gflops": peak / 1e9,
        "share_of_peak": flops * rates["hi_book"] / peak,
        "peak_memory_gb": {
            "book_steps_here": book_memory,
            "recorded_book_runs": max(recorded, default=None),
        },
        "scaling": growth,
        "structure_search": structure,
        **provenance(),
        "hardware": machine_details()["hardware"],
    }


def in_words(report: dict[str, Any]) -> str:
    growth = report["scaling"]
    machine = report["hardware"]
    return "\n\n".join(
        [
            f"BERT on CEBaB pairs: {machine['processor']}, {machine['device']}, "
            f"{machine['threads']} threads, {report['precision']}.",
            ratio_table(report).round(2).to_string(na_rep=""),
            f"The book step runs at {report['share_of_peak']:.0%} of the fp32 matmul peak "
            f"({report['matmul_peak_gflops']:.0f} GFLOP/s), "
            f"in {report['peak_memory_gb']['book_steps_here']} GB.\n"
            f"{growth['pairs_ratio']:.1f} times the pairs took {growth['seconds_ratio']:.1f} times "
            f"as long, with {growth['cache_gb']:.2f} GB of states cached under a cap of "
            f"{growth['cache_cap_gb']:.2f} GB.",
            "CMIC's structure search beside pgmpy's hill climbing:",
            pd.DataFrame(report["structure_search"]).T.round(2).to_string(),
        ]
    )
