"""Data sets and trained black boxes, shared between runs through the cache."""

from dataclasses import asdict, dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import psutil
import torch

from cpm_book.datasets.cebab import load_cebab
from cpm_book.datasets.corpus import Corpus
from cpm_book.datasets.generated import load_generated
from cpm_book.models.backbones import backbone_revision, backbone_shape
from cpm_book.models.fine_tuning import fine_tune
from cpm_book.models.schedule import black_box_schedule
from cpm_book.runs import contents, scores
from cpm_book.runs.records import Record, provenance, read_record, write_record
from cpm_book.runs.spec import BLACK_BOX, METHOD_VERSION, Spec
from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.loading import new_black_box, open_black_box, save_black_box
from cpm_core.proxy.networks import hardware
from cpm_explain.cache import cache_dir, cached_folder, weights_sha256
from cpm_explain.checkpoint import FileCheckpoint

MODEL = "model"


@cache
def load_corpus(name: str) -> Corpus:
    """Never falls back: asking for "cebab" gives CEBaB or an error."""
    return load_cebab() if name == "cebab" else load_generated()


def training_corpus(spec: Spec, corpus: Corpus | None = None) -> Corpus:
    """The spec's data set, with the training edits of only as many reviews as it may read."""
    corpus = corpus or load_corpus(spec.dataset)
    reviews = spec.scope().reviews
    return corpus.with_edits_of(reviews, spec.seed) if reviews else corpus


def black_box_inputs(spec: Spec) -> dict[str, Any]:
    """All that decides which black box a spec gets, besides the machine."""
    checksum = load_corpus(spec.dataset).checksum
    shape = backbone_shape(spec.backbone)
    return {
        "method_version": METHOD_VERSION,
        "data_sha256": checksum,
        "model_revision": backbone_revision(spec.backbone),
        "shape": shape._asdict(),
        "precision": hardware.precision(hardware.device()),
        "settings": asdict(black_box_schedule(shape, spec.profile)),
    }


def _folder_and_key(spec: Spec) -> tuple[Path, str]:
    """Where the spec's black box is cached, and a checksum of all that decides it."""
    key = digest([spec.black_box().as_dict(), black_box_inputs(spec)])
    return cache_dir() / "black_boxes" / f"{spec.black_box().name}-{key[:12]}", key


def cached_black_box(spec: Spec) -> Record | None:
    """The record of the spec's black box, if this machine has trained it."""
    folder, _ = _folder_and_key(spec)
    return read_record(folder) if folder.exists() else None


def machine_details() -> dict[str, Any]:
    device = hardware.device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    used = {"device": name, "threads": torch.get_num_threads()}
    return {"hardware": provenance()["hardware"] | used, "peak_memory_gb": peak_memory_gb()}


def peak_memory_gb() -> float:
    """The most that this process has held, which in a queue covers its earlier runs too."""
    if psutil.WINDOWS:
        return round(psutil.Process().memory_info().peak_wset / 1e9, 2)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak * (1 if psutil.MACOS else 1024) / 1e9, 2)


@dataclass
class BlackBoxStore:
    """Holds one black box and its cached states, so that consecutive explainers share them."""

    _weights: str = ""
    _cache: BlackBoxCache | None = None
    shared: dict[Any, Any] = field(default_factory=dict)  # models that its baselines share

    def black_box(self, spec: Spec) -> Record:
        """The record of the spec's black box, beside its weights. Trains it if need be."""
        folder, key = _folder_and_key(spec)
        checkpoint = FileCheckpoint(Path(f"{folder}.checkpoint"), key)
        cached_folder(folder, partial(self._train, spec.black_box(), checkpoint))
        checkpoint.clear()
        return read_record(folder)

    def cache(self, black_box: Record, depth: int) -> BlackBoxCache:
        """The black box's cached states, with its lowest `depth` blocks frozen."""
        weights = black_box["weights_sha256"]
        if self._cache is None or self._weights != weights:
            self._hold(None)  # frees the last one's memory first
            opened = open_black_box(black_box.folder / MODEL)
            if weights_sha256(opened) != weights:
                raise InputError(f"The cached black box {black_box.folder} is damaged. Delete it.")
            self._hold(BlackBoxCache(opened, depth), weights)
        elif self._cache.depth != depth:
            self._hold(BlackBoxCache(self._cache.black_box, depth), weights)
        assert self._cache is not None
        return self._cache

    def _hold(self, cache: BlackBoxCache | None, weights: str = "") -> None:
        self._cache = cache
        self._weights = weights
        self.shared = {}

    def _train(self, spec: Spec, checkpoint: FileCheckpoint, folder: Path) -> None:
        self._hold(None)
        corpus = load_corpus(spec.dataset)
        black_box = new_black_box(spec.backbone, corpus.classes, spec.seed)
        schedule = black_box_schedule(black_box.shape, spec.profile)
        cache = BlackBoxCache(black_box, schedule.frozen)
        texts = list(corpus.exclusive["text"])
        labels = list(corpus.exclusive["label"])
        fine_tune(cache, texts, labels, schedule, spec.seed, checkpoint)
        arrays = contents.black_box_arrays(cache, corpus)
        arrays |= contents.training_arrays(cache, training_corpus(spec))
        weights = weights_sha256(black_box)
        save_black_box(black_box, folder / MODEL)
        write_record(
            folder,
            BLACK_BOX,
            spec.as_dict(),
            scores.metrics(arrays),
            arrays,
            dev_metrics=scores.metrics(arrays, "dev"),
            weights_sha256=weights,
            examples=contents.EXAMPLES,
            seconds=round(checkpoint.seconds, 1),
            **black_box_inputs(spec),
            **machine_details(),
        )
        self._hold(cache, weights)
