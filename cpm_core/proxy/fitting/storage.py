"""A saved proxy: `proxy.json`, `proxy.safetensors` and the black box as a transformers folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor

from cpm_core.conformal import Calibration
from cpm_core.errors import InputError
from cpm_core.files import (
    atomic_folder,
    digest,
    file_checksums,
    files_below,
    read_versioned_json,
    verify_files,
    write_json,
)
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.fast.base import Proxy
from cpm_core.proxy.fitting import FittedProxy, new_proxy
from cpm_core.proxy.function import FunctionBlackBox, is_function
from cpm_core.proxy.loading import load_tokenizer, load_trained, save_black_box
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.settings import settings_class
from cpm_core.proxy.training import History

# Version 2 had no `checksum`. Version 1 had no `plus`, `calibration` or `black_box_is_function`.
FORMAT_VERSION = 3
MANIFEST = "proxy.json"
WEIGHTS = "proxy.safetensors"
BLACK_BOX = "black_box"


def _own_weights(proxy: Proxy) -> dict[str, Tensor]:
    """All but the frozen weights, which the black box's file already holds."""
    frozen = {name for name, weight in proxy.named_parameters() if not weight.requires_grad}
    return {name: weight for name, weight in proxy.state_dict().items() if name not in frozen}


def _is_earlier_save(folder: Path) -> bool:
    """Whether `folder` holds a saved proxy and nothing else, and so may be replaced."""
    if not (folder / MANIFEST).exists():
        return False
    manifest = read_versioned_json(folder / MANIFEST, "saved proxy", FORMAT_VERSION)
    return set(files_below(folder)) <= {MANIFEST, *manifest.get("sha256", ())}


def save_proxy(folder: Path, fitted: FittedProxy, made_with: dict) -> None:
    black_box, proxy, history, calibration = fitted
    with atomic_folder(folder, replace=_is_earlier_save(folder)) as scratch:
        save_black_box(black_box, scratch / BLACK_BOX)
        weights = {name: weight.cpu().contiguous() for name, weight in _own_weights(proxy).items()}
        save_file(weights, scratch / WEIGHTS)
        manifest = {
            "format_version": FORMAT_VERSION,
            "made_with": made_with,
            "settings": asdict(proxy.settings),
            "concepts": proxy.interventions.values,
            "history": {name: getattr(history, name) for name in ("steps", "best_step", "checks")},
            "calibration": calibration.multipliers if calibration else None,
            "black_box_is_function": isinstance(black_box, FunctionBlackBox),
            "sha256": file_checksums(scratch),
        }
        write_json(scratch / MANIFEST, manifest | {"checksum": digest(manifest)})


def _require_unaltered(folder: Path, manifest: dict[str, Any]) -> None:
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    has_checksum = manifest["format_version"] > 2 or "checksum" in manifest
    if has_checksum and manifest.get("checksum") != digest(content):
        raise InputError(f"{folder / MANIFEST} was changed after it was saved. Restore it.")
    if not {WEIGHTS, f"{BLACK_BOX}/model.safetensors"} <= set(manifest["sha256"]):
        raise InputError(f"{folder / MANIFEST} does not list the weights. Restore it.")
    verify_files(folder, manifest["sha256"])


def load_proxy(folder: Path, function: Any = None) -> tuple[FittedProxy, dict]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. `cpm train --out DIR` saves DIR/proxy.")
    if (folder / "proxy" / MANIFEST).is_file() and not (folder / MANIFEST).exists():
        raise InputError(f"{folder} is a run's folder. Its proxy is in {folder / 'proxy'}.")
    manifest = read_versioned_json(folder / MANIFEST, "saved proxy", FORMAT_VERSION)
    if manifest.get("black_box_is_function") and not is_function(function):
        raise InputError(
            f"The proxy in {folder} explains a function, which is code and so was not saved. "
            "Pass it again, in Python: CausalProxy.load(folder, black_box=function)."
        )
    if function is not None and not manifest.get("black_box_is_function"):
        raise InputError(f"{folder} holds its own black box. Load it without black_box.")
    try:
        _require_unaltered(folder, manifest)
        saved = folder / BLACK_BOX
        black_box = BlackBox(load_trained(saved, is_checked=True), load_tokenizer(str(saved)))
        if function is not None:
            black_box = FunctionBlackBox(function, black_box)
        made_with = manifest["made_with"]
        settings = settings_class(made_with["method"])(**manifest["settings"])
        cache = BlackBoxCache(black_box, settings.frozen)
        known = Interventions(manifest["concepts"])
        proxy = new_proxy(cache, made_with["method"], known, settings, seed=0)
        stored = load_file(folder / WEIGHTS)
        proxy.load_state_dict({name: stored[name] for name in _own_weights(proxy)}, strict=False)
        multipliers = manifest.get("calibration")
        calibration = None if multipliers is None else Calibration(multipliers)
        return FittedProxy(black_box, proxy, History(**manifest["history"]), calibration), made_with
    except (KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"{folder / MANIFEST} is damaged ({error!r}). Restore it from a copy."
        ) from error
