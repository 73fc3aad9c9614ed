"""Expected times, against hand calculation from made-up records."""

from dataclasses import asdict, replace
from math import isnan

import pytest

from cpm_book.runs.forecast import expected_seconds
from cpm_book.runs.plan import SHAPES
from cpm_book.runs.records import write_record
from cpm_book.runs.spec import Spec

BERT = Spec(backbone="bert", profile="book")


@pytest.fixture
def record(no_records):
    def write(spec, seconds, device="cpu", precision="fp32"):
        shape = SHAPES[spec.backbone]
        return write_record(
            no_records / "text" / spec.name,
            "black_box" if spec.method == "black_box" else "explainer",
            spec.as_dict(),
            {},
            {},
            seconds=seconds,
            shape=shape._asdict(),
            settings=asdict(spec.settings(shape)),
            hardware={"device": device},
            precision=precision,
        )

    return write


def test_records_from_the_same_device_and_precision_come_first(record):
    on_gpu = record(replace(BERT, seed=1), 10, device="NVIDIA H200")
    in_bf16 = record(replace(BERT, seed=2), 300, precision="bf16")
    in_fp32 = [record(replace(BERT, seed=n), n) for n in (400, 500, 9000)]
    records = [on_gpu, in_bf16, *in_fp32]
    assert expected_seconds(BERT, records, gpu=False, precision="fp32") == 500
    assert expected_seconds(BERT, records, gpu=False, precision="bf16") == 300
    assert expected_seconds(BERT, records, gpu=True, precision="bf16") == 10
    assert expected_seconds(BERT, [on_gpu], gpu=False, precision="fp32") == 200
    assert expected_seconds(BERT, [in_bf16], gpu=True, precision="fp32") == 15


def test_a_time_grows_with_the_blocks_that_are_trained(record):
    # BERT's recipe trains 4 of its 12 blocks.
    everything = replace(BERT, variant="frozen=0")
    assert expected_seconds(everything, [record(BERT, 100)], False, "fp32") == 300


@pytest.mark.parametrize(
    "change",
    [
        {"profile": "paper"},
        {"backbone": "minilm"},
        {"backbone": "someone/their-model"},
        {"method": "in"},
        {"variant": "no_training"},
    ],
    ids=str,
)
def test_a_run_unlike_any_record_has_no_time(record, change):
    assert isnan(expected_seconds(replace(BERT, **change), [record(BERT, 100)], False, "fp32"))


def test_a_dry_run_lists_what_is_missing_and_runs_nothing(record, no_records, cpm, monkeypatch):
    monkeypatch.setenv("CPM_DEVICE", "cpu")
    record(BERT.black_box(), 600)
    record(BERT, 120)
    before = sorted(no_records.parent.parent.rglob("*"))
    results = ["table4", "figure5", "figure6"]
    code, out, _ = cpm("reproduce", *results, "--backbone", "bert", "--dry-run")
    assert code == 0
    assert [" ".join(line.split()) for line in out.splitlines()] == [
        "1 of 4 records are there.",
        "12:00 cebab-bert-book-seed0-hi-human-no_probe",  # with its black box
        "02:00 cebab-bert-book-seed0-hi-human-no_interchange",
        "02:00 cebab-bert-book-seed0-hi-human-check_every=146",
        "16:00 in all",
        "These are rough times for one CPU core, scaled from the records of similar runs.",
    ]
    code, out, _ = cpm("reproduce", "figure6", "--profile", "paper", "--dry-run")
    assert code == 0
    assert "unknown  in all" in out and "no similar run has been recorded" in out
    assert sorted(no_records.parent.parent.rglob("*")) == before
