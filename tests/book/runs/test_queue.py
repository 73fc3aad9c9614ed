import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import tiny
from local_server import serving

from cpm_book.runs import baseline_runs, pipeline, queue
from cpm_book.runs.cluster import run_on_cluster
from cpm_book.runs.plan import SHAPES, specs_for, sweep
from cpm_book.runs.records import TEXT, all_records, read_record, text_record, write_record
from cpm_book.runs.reproduce import work_through
from cpm_book.runs.spec import Spec
from cpm_core import InputError


def landed(folder):
    return [record["spec"]["method"] for record in all_records(roots=[folder / "data" / "results"])]


def wait_for(find):
    for _ in range(2400):
        if found := find():
            return found
        time.sleep(0.1)
    raise TimeoutError


def test_the_plan():
    table = specs_for(["Table 2"], "book")
    assert len(table) == 5 * 2 * 2 and [spec.backbone for spec in table[:4]] == ["bert"] * 4
    assert len(specs_for(["table3", "table2", "figure5"], "paper", ["LSTM"])) == 4 * 3
    everything = specs_for([], "book")
    assert len({spec.name for spec in everything}) == len(everything)
    assert all(spec.checked() == spec for spec in everything)


@pytest.mark.parametrize("backbone", ["roberta", "gpt2", "lstm"])
def test_each_of_the_papers_models_has_more_seeds_of_both_proxies(backbone):
    specs = specs_for(["seeds"], "book", [backbone])
    assert {(spec.seed, spec.method, spec.pairs) for spec in specs if not spec.variant} >= {
        (seed, method, pairs)
        for seed in (1, 2)
        for method in ("hi", "in")
        for pairs in ("human", "sampled")
    }


def test_the_plans_shapes_are_those_that_were_recorded():
    recorded = {
        (one["spec"]["backbone"], *one["shape"].values()) for one in all_records("black_box")
    }
    assert recorded >= {(name, *shape) for name, shape in SHAPES.items()}


@pytest.mark.parametrize(
    ("backbone", "site", "width"),
    [("bert", 10, 192), ("minilm", 4, 96), ("roberta", 8, 192), ("gpt2", 12, 192)],
)
def test_a_sweep_runs_once_the_point_that_both_curves_have(backbone, site, width):
    points = sweep(backbone, "book")
    assert points[f"slice_width={width}"] == f"site={site},max_steps=500"
    assert len(specs_for(["figure2"], "book", [backbone])) == len(points) - 1


def test_a_failure_does_not_stop_the_rest_and_nothing_runs_twice(small_runs, tiny_backbone):
    good = Spec("generated", tiny_backbone, variant="max_steps=2,source_count=1")
    specs, said = [replace(good, variant="site=99"), good, replace(good, method="in")], []
    assert work_through(specs, None, True, said.append) and landed(small_runs) == []
    assert said[0] == "0 of 3 records are there."
    assert [line.split()[0] for line in said[1:5]] == ["unknown"] * 4  # a user's own backbone

    with queue.claim(specs[2]) as ours:
        assert ours and not work_through(specs, None, False, said.append)
    assert "FAILED" in said[-4] and "done" in said[-3] and "another queue" in said[-2]
    assert landed(small_runs) == ["black_box", "hi"]

    assert queue.missing(specs) == [specs[0], specs[2]]
    assert [outcome.status for outcome in queue.run_here(specs[1:])] == ["taken", "done"]
    assert landed(small_runs) == ["black_box", "hi", "in"]


def test_only_main_runs_of_another_black_box_are_repeated(small_runs, tiny_backbone):
    new = Spec("generated", tiny_backbone, "cace")
    old, ablation = replace(new, method="ate"), replace(new, variant="neighbours=1")
    for spec in (old, ablation):
        folder = small_runs / "data" / "results" / TEXT / spec.name
        folder.mkdir(parents=True)
        write_record(folder, "explainer", spec.as_dict(), {}, {}, black_box="theirs")
    specs = [new, old, ablation, replace(new, method="approx")]
    assert queue.paired_repeats(specs) == []  # this machine has no black box yet

    list(queue.run_here([new]))
    again = replace(old, variant="paired")
    assert queue.paired_repeats(specs) == [again]
    assert [outcome.status for outcome in queue.run_here([again])] == ["done"]
    boxes = [text_record(spec.name)["black_box"] for spec in (new, again, old)]
    assert boxes[0] == boxes[1] != boxes[2]


def test_a_third_black_box_gets_a_repeat_of_its_own(small_runs, tiny_backbone):
    main = Spec("generated", tiny_backbone, "ate")
    for spec, black_box in [(main, "first"), (replace(main, variant="paired"), "second")]:
        folder = small_runs / "data" / "results" / TEXT / spec.name
        folder.mkdir(parents=True)
        write_record(folder, "explainer", spec.as_dict(), {}, {}, black_box=black_box)
    repeats = [replace(main, variant="paired2")]
    list(queue.run_here([replace(main, method="cace")]))  # trains this machine's black box

    assert queue.paired_repeats([main]) == repeats
    assert [outcome.status for outcome in queue.run_here(repeats)] == ["done"]
    assert queue.paired_repeats([main]) == repeats and queue.missing(repeats) == []


def test_records_that_disagree_are_repeated_on_a_machine_with_no_black_box(
    small_runs, tiny_backbone
):
    specs = [Spec("generated", tiny_backbone, method) for method in ("cace", "ate")]
    for spec, black_box in zip(specs, ["one", "another"], strict=True):
        folder = small_runs / "data" / "results" / TEXT / spec.name
        folder.mkdir(parents=True)
        write_record(folder, "explainer", spec.as_dict(), {}, {}, black_box=black_box)
    again = queue.paired_repeats(specs)
    assert again == [replace(spec, variant="paired") for spec in specs]
    assert [outcome.status for outcome in queue.run_here(again)] == ["done", "done"]
    assert len({text_record(spec.name)["black_box"] for spec in again}) == 1


@pytest.mark.parametrize("method", ["causalm", "matching"])
def test_some_baselines_are_scored_alike_without_the_black_boxs_weights(
    small_runs, tiny_backbone, monkeypatch, method
):
    proxy = Spec("generated", tiny_backbone)
    blind = replace(proxy, method=method, pairs="none", variant="max_steps=1")
    list(queue.run_here([blind]))
    expected = text_record(blind.name).content
    shutil.rmtree(text_record(blind.name).folder)
    folder = small_runs / "data" / "results" / TEXT / proxy.name
    folder.mkdir()
    write_record(folder, "explainer", proxy.as_dict(), {}, {}, black_box=expected["black_box"])

    monkeypatch.setenv("CPM_CACHE_DIR", str(small_runs / "another cache"))
    assert [outcome.status for outcome in queue.run_here([blind])] == ["done"]
    found = text_record(blind.name)
    assert all(found[name] == expected[name] for name in ("black_box", "arrays_sha256"))
    assert not (small_runs / "another cache" / "black_boxes").exists()


@pytest.mark.parametrize("method", ["random", "approx", "matching"])
def test_recorded_outputs_give_the_effects_that_the_weights_give(
    small_runs, tiny_backbone, monkeypatch, method
):
    spec = Spec("generated", tiny_backbone, method, "human")
    from_record = pipeline.run(spec, small_runs / "from record").arrays
    monkeypatch.setattr(baseline_runs, "needs_no_weights", lambda *_: False)
    from_weights = pipeline.run(spec, small_runs / "from weights").arrays
    assert set(from_record) == set(from_weights)
    assert np.abs(from_weights["test_effect"]).max() > 1e-3
    np.testing.assert_allclose(from_record["test_effect"], from_weights["test_effect"], atol=1e-4)


def test_records_of_another_machines_black_box_are_pointed_out(elsewhere):
    def record(spec, black_box):
        folder = elsewhere / "data" / "results" / TEXT / spec.name
        folder.mkdir(parents=True)
        write_record(folder, "explainer", spec.as_dict(), {}, {}, black_box=black_box)

    def warnings(spec):
        said = []
        assert work_through([spec], None, False, said.append)
        return said[1:]

    first = Spec("generated", "bert")
    record(first, "ours")
    record(replace(first, seed=1), "of another seed")
    assert warnings(first) == []
    record(replace(first, method="in"), "yours")
    assert "bert explain different black boxes" in warnings(first)[0]
    assert warnings(replace(first, seed=1)) == []


def test_an_absent_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("cpm_book.runs.cluster.CONNECT_SECONDS", 0.2)
    with serving(tmp_path) as closed:
        pass
    with pytest.raises(InputError, match="No dask scheduler"):
        list(run_on_cluster([], closed.replace("http", "tcp")))


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
def test_a_run_survives_ctrl_c_and_then_a_kill(elsewhere, tiny_backbone):
    script = "import cpm_explain.checkpoint as c; c.SECONDS_BETWEEN_SAVES = 0.3\n"
    script += "import cpm_book.cli; cpm_book.cli.main()"
    options = [
        "--dataset",
        "generated",
        "--backbone",
        tiny_backbone,
        "--method",
        "in",
        "--out",
        "run",
    ]
    command, saved = (
        [sys.executable, "-c", script, "train", *options],
        elsewhere / "run" / ".checkpoint",
    )

    def stamp():
        return saved.exists() and saved.stat().st_mtime_ns

    def hear_ctrl_c():  # a shell's background job ignores it, and its children would too
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    for ending in (signal.SIGINT, signal.SIGKILL):
        before = stamp()
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c
        ) as process:
            wait_for(lambda before=before: stamp() != before or process.poll() is not None)
            process.send_signal(ending)
            assert "Traceback" not in process.stderr.read() and process.wait() != 0
        assert (
            not (elsewhere / "run" / "record.json").exists()
            and not (elsewhere / "run" / "proxy").exists()
        )
    subprocess.run(command, check=True)
    assert read_record(elsewhere / "run")["history"]["steps"] > 0
    assert sorted(path.name for path in (elsewhere / "run").iterdir()) == [
        "arrays.npz",
        "proxy",
        "record.json",
    ]


@pytest.mark.slow
def test_records_come_back_from_a_cluster_that_loses_a_worker(elsewhere, tiny_backbone):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import LocalCluster

    good = Spec("generated", tiny_backbone, variant="max_steps=60")
    specs = [good, replace(good, method="in"), replace(good, variant="site=99")]
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 0, "silence_logs": 50}
    with LocalCluster(**options) as cluster, ThreadPoolExecutor(1) as caller:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
        # Each worker has a cache of its own, as it would on another machine.
        caches = [elsewhere / f"worker{number}" for number in range(2)]
        workers = {
            cache: subprocess.Popen(command, env=os.environ | {"CPM_CACHE_DIR": str(cache)})
            for cache in caches
        }
        try:
            outcomes = caller.submit(lambda: list(run_on_cluster(specs, cluster.scheduler_address)))
            busy = wait_for(
                lambda: [cache for cache in caches if list(cache.glob("runs/*/unfinished.json"))]
            )
            workers[busy[0]].kill()
            statuses = {outcome.spec: outcome.status for outcome in outcomes.result(timeout=600)}
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()
    assert [statuses[spec] for spec in specs] == ["done", "done", "failed"]
    records = all_records(roots=[elsewhere / "data" / "results"])
    boxes = {record["weights_sha256"] for record in records if record["kind"] == "black_box"}
    explainers = [record for record in records if record["kind"] == "explainer"]
    assert len(explainers) == 2 and {record["black_box"] for record in explainers} == boxes
    assert all(len(record.arrays["test_effect"]) == 150 * 12 for record in explainers)


def test_a_second_caller_is_not_given_the_first_ones_black_box(small_runs):
    from distributed import LocalCluster

    options = {"processes": False, "dashboard_address": None, "n_workers": 1, "silence_logs": 50}
    black_boxes = set()
    with LocalCluster(**options) as cluster, ExitStack() as callers:
        for method, spread in [("ate", 0.1), ("cace", 0.2)]:  # two models under one name
            backbone = tiny.save_classifier(small_runs / "model", depth=2, spread=spread)
            spec = Spec("generated", str(backbone), method)
            # Each caller stops after one result, and so still holds its tasks.
            results = run_on_cluster([spec], cluster.scheduler_address)
            callers.callback(results.close)
            assert next(results).status == "done"
            black_boxes.add(text_record(spec.name)["black_box"])
    assert len(black_boxes) == 2
