"""Stored work that is damaged is named and made again, and a full disk loses nothing."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from cpm_book.runs import queue
from cpm_book.runs.black_boxes import BlackBoxStore
from cpm_book.runs.pipeline import run
from cpm_book.runs.records import TEXT, write_record
from cpm_book.runs.spec import Spec
from cpm_core import InputError
from cpm_explain.cache import CHECKSUMS, cached_folder, weights_sha256
from cpm_explain.checkpoint import FileCheckpoint

SAVED_PROXY = Path(__file__).parents[2] / "fixtures" / "proxy_v3"


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


def empty(path):
    path.write_bytes(b"")


@pytest.fixture
def spec(small_runs, tiny_backbone):
    return Spec("generated", tiny_backbone, variant="max_steps=2,source_count=2")


@pytest.mark.parametrize("damage", [cut_short, flip_a_byte, empty])
def test_a_damaged_checkpoint_is_named_and_not_resumed(damage, tmp_path, caplog):
    checkpoint = FileCheckpoint(tmp_path / "state", "key")
    checkpoint.keep({"weights": torch.ones(10_000)})
    assert checkpoint.load()["weights"].sum() == 10_000
    damage(checkpoint.path)
    assert checkpoint.load() is None
    assert f"{checkpoint.path} is damaged" in caplog.text


@pytest.mark.parametrize(
    "name, damage",
    [
        ("part", flip_a_byte),
        ("part", Path.unlink),
        (CHECKSUMS, cut_short),
        (CHECKSUMS, Path.unlink),
    ],
)
def test_a_cached_folder_is_made_once_unless_it_is_damaged(name, damage, tmp_path, caplog):
    made = []

    def fill(scratch):
        made.append((scratch / "part").write_text("whole"))

    folder = cached_folder(tmp_path / "entry", fill)
    cached_folder(folder, fill)
    assert len(made) == 1
    damage(folder / name)
    assert (cached_folder(folder, fill) / "part").read_text() == "whole"
    assert len(made) == 2 and "entry is damaged" in caplog.text


def test_a_damaged_black_box_is_trained_again(spec, caplog):
    first = BlackBoxStore().black_box(spec)
    flip_a_byte(first.folder / "model" / "model.safetensors")
    again = BlackBoxStore().black_box(spec)
    assert f"{first.folder} is damaged" in caplog.text
    assert weights_sha256(BlackBoxStore().cache(again, 0).black_box) == first["weights_sha256"]


@pytest.mark.parametrize("name", ["record.json", "arrays.npz"])
def test_a_damaged_run_is_kept_aside_and_made_again(name, spec, small_runs, caplog):
    out = small_runs / "run"
    effects = run(spec, out).arrays["test_effect"]
    cut_short(out / name)
    np.testing.assert_array_equal(run(spec, out).arrays["test_effect"], effects)
    assert f"{out} is damaged" in caplog.text
    assert len(list(small_runs.glob(".run.*.damaged/proxy/proxy.json"))) == 1


def test_a_folder_of_other_work_is_not_taken_for_a_damaged_run(spec, small_runs):
    (small_runs / "record.json").write_text("my own")
    (small_runs / "thesis.tex").touch()
    with pytest.raises(InputError, match="new or empty folder"):
        run(spec, small_runs)


@pytest.mark.parametrize(
    "name, damage",
    [("record.json", cut_short), ("record.json", Path.unlink), ("arrays.npz", flip_a_byte)],
)
def test_the_queue_runs_a_damaged_record_again(name, damage, no_records):
    specs = [Spec(method="hi"), Spec(method="in")]
    for one in specs:
        write_record(no_records / TEXT / one.name, "explainer", one.as_dict(), {}, {"a": [1]})
    damage(no_records / TEXT / specs[0].name / name)
    queue.set_aside_damaged(specs)
    assert queue.missing(specs) == specs[:1]


WRITES_PAST_A_LIMIT = """
import resource, signal, torch
from pathlib import Path
from cpm_core import CausalProxy
from cpm_explain.checkpoint import FileCheckpoint

proxy = CausalProxy.load("saved")
checkpoint = FileCheckpoint(Path("state"), "key")
checkpoint.keep({"step": 1})
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
for write in (lambda: proxy.save("saved"), lambda: checkpoint.keep({"step": torch.ones(9999)})):
    try:
        write()
    except OSError as error:
        print(error)
print(checkpoint.load())
"""


@pytest.mark.integration
@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files as POSIX does")
def test_a_write_that_runs_out_of_room_leaves_the_old_output_whole(tmp_path):
    folder = shutil.copytree(SAVED_PROXY, tmp_path / "saved")
    command = [sys.executable, "-c", WRITES_PAST_A_LIMIT]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert said.count("could not be written") == 2 and "{'step': 1}" in said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["saved", "state"]
    assert (folder / "proxy.json").read_bytes() == (SAVED_PROXY / "proxy.json").read_bytes()
