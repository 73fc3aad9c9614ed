"""`cpm reproduce`: say which records are missing and how long they should take, then run them."""

from collections.abc import Iterable
from math import isnan

from tqdm import tqdm

from cpm_book.baselines.catalogue import EDITOR
from cpm_book.runs import queue
from cpm_book.runs.cluster import run_on_cluster
from cpm_book.runs.forecast import expected_seconds, rewriting_seconds
from cpm_book.runs.records import all_records, mixed_black_boxes
from cpm_book.runs.scores import text_records
from cpm_book.runs.spec import Spec
from cpm_explain.options import Say

_STATUS_WORDS = {"done": "done", "taken": "left to another queue", "failed": "FAILED. "}


def work_through(specs: list[Spec], scheduler: str | None, dry_run: bool, say: Say) -> bool:
    """False if any run failed."""
    if not dry_run:
        queue.set_aside_damaged(specs)
    todo = queue.missing(specs)
    say(f"{len(specs) - len(todo)} of {len(specs)} records are there.")
    failures = 0
    if todo:
        left = _forecast(todo, say)
        if dry_run:
            return True
        for result in run_on_cluster(todo, scheduler) if scheduler else queue.run_here(todo):
            del left[result.spec]
            if result.status == "failed":
                failures += 1
            progress = f"{len(left)} to go, time left: {_duration(left.values())}"
            say(f"{result.spec.name}: {_STATUS_WORDS[result.status]}{result.cause} ({progress})")
    if failures:
        say(f"{failures} of {len(todo)} runs failed. The same command tries them again.")
    _warn_of_mixed_black_boxes(specs, say)
    return not failures


def _forecast(todo: list[Spec], say: Say) -> dict[Spec, float]:
    """Each run's seconds, or NaN. The first to need a black box or rewrites pays for them."""
    from cpm_core.proxy.networks import hardware

    device = hardware.device()
    gpu = device.type == "cuda"
    precision = hardware.precision(device)
    records = text_records()
    trained = set()
    rewritten = set()
    seconds = {}
    for spec in todo:
        parts = [spec]
        needs_no_model = queue.recorded_black_box(spec) or queue.recorded_parts(spec)
        if spec.black_box() not in trained and not needs_no_model:
            trained.add(spec.black_box())
            parts.append(spec.black_box())
        seconds[spec] = sum(expected_seconds(part, records, gpu, precision) for part in parts)
        if spec.method == EDITOR and (spec.profile, spec.pairs) not in rewritten:
            rewritten.add((spec.profile, spec.pairs))
            seconds[spec] += rewriting_seconds(spec, records, gpu)
        say(f"{_duration([seconds[spec]]):>10}  {spec.name}")
    say(f"{_duration(seconds.values()):>10}  in all")
    machine = "an H200 GPU" if gpu else "one CPU core"
    say(f"These are rough times for {machine}, scaled from the records of similar runs.")
    if any(map(isnan, seconds.values())):
        say("A time is unknown where no similar run has been recorded.")
    return seconds


def _duration(seconds: Iterable[float]) -> str:
    total = sum(seconds)
    return "unknown" if isnan(total) else tqdm.format_interval(total)


def _warn_of_mixed_black_boxes(specs: list[Spec], say: Say) -> None:
    wanted = {spec.black_box() for spec in specs}
    records = [one for one in all_records("explainer") if Spec(**one["spec"]).black_box() in wanted]
    for backbone in mixed_black_boxes(records):
        say(
            f"The records of {backbone} explain different black boxes, as happens when they come "
            'from two machines, and a paired test needs one. If a verdict says "not run", '
            "add --paired to run the older ones again on this machine's."
        )
