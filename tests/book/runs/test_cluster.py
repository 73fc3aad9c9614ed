from contextlib import contextmanager

from cpm_book.runs import cluster
from cpm_book.runs.spec import Spec


def test_a_long_queue_holds_few_locks_and_finishes_every_run(elsewhere, monkeypatch):
    from distributed import LocalCluster

    held = set()
    counts = []
    claim = cluster.claim

    @contextmanager
    def counted(spec):
        with claim(spec) as ours:
            held.add(spec)
            counts.append(len(held))
            yield ours
            held.remove(spec)

    monkeypatch.setattr(cluster, "MOST_AT_ONCE", 2)
    monkeypatch.setattr(cluster, "claim", counted)
    monkeypatch.setattr(cluster, "_train_black_box", lambda spec: None)
    monkeypatch.setattr(cluster, "_explain", lambda spec, black_box: {})
    specs = [Spec("generated", "minilm", seed=seed) for seed in range(6)]
    options = {"processes": False, "dashboard_address": None, "n_workers": 1, "silence_logs": 50}
    with LocalCluster(**options) as local, claim(specs[1]):
        results = list(cluster.run_on_cluster(specs, local.scheduler_address))
    statuses = {result.spec: result.status for result in results}
    assert [statuses[spec] for spec in specs] == ["done", "taken", "done", "done", "done", "done"]
    assert max(counts) == 2 and not held
