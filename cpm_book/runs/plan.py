"""Which runs each of the paper's tables and figures is computed from."""

from collections.abc import Callable, Iterable
from itertools import chain

from cpm_book.baselines.catalogue import BEST_OF
from cpm_book.runs.spec import Spec, pairs_for
from cpm_core.names import choose, fold
from cpm_core.proxy.settings import PAPER_METHODS, PROFILES

# BERT first, because most of the paper's results rest on it.
BACKBONES = ("bert", "minilm", "roberta", "gpt2", "lstm")
PAPER_SEEDS = (42, 66, 77)
REPEATED, MORE_SEEDS = ("bert", "minilm"), (1, 2)

# What CPM_HI's recipe for a laptop leaves out, put back one thing at a time.
DEPARTURES = ("frozen=0", "dropout=0.1")
ABLATIONS = ("no_probe", "no_interchange", "random_init", "no_training")
PLUS_ABLATIONS = {
    "Plain targets, at temperature 1": "temperature=1",
    "No bet: answer with the belief": "bet_weight=0",
    "No direction head": "direction_weight=0,turn_below=0",
    "No probe": "probe_weight=0",
    "No null questions": "null_weight=0",
    "As many pairs again, by moving edits": "transplants=1",
}

_SITES = {"minilm": (1, 2, 3, 4, 5, 6), "lstm": (), "bert": (2, 4, 6, 8, 9, 10, 11, 12)}
_WIDTHS = {"minilm": (1, 16, 64, 96), "lstm": (1, 16, 64, 75)}
_PAPER_SITES, _PAPER_WIDTHS = (2, 4, 6, 8, 10, 12), (1, 16, 64, 128, 192)
_MAIN_SITES = {"bert": 10, "minilm": 4, "roberta": 8, "gpt2": 12}
_TABLE_7 = ("x_learner", "approx", "random", "cace", "ate")

Runs = Iterable[tuple[str, str, str, str]]  # backbone, method, pairs, variant


def _main(methods: Iterable[str], kinds: Iterable[str] = ("human", "sampled", "none")) -> Runs:
    """Each method on each backbone, with each of those kinds of pairs that it can use."""
    for pairs in kinds:
        for method in (one for one in methods if pairs in pairs_for(one)):
            # The LSTM was never a language model, which is where CausaLM starts.
            names = (name for name in BACKBONES if (name, method) != ("lstm", "causalm"))
            yield from ((name, method, pairs, "") for name in names)


def _hi(backbones: Iterable[str], *variants: str) -> Runs:
    return ((name, "hi", "human", variant) for name in backbones for variant in variants)


def sweep(backbone: str, profile: str) -> dict[str, str]:
    """Each point of Figure 2, and the variant that gives it. On a laptop each trains briefly."""
    short = "" if profile == "paper" else ",max_steps=500"
    sites = [f"site={n}" for n in _SITES.get(backbone, _PAPER_SITES)]
    widths = [f"slice_width={n}" for n in _WIDTHS.get(backbone, _PAPER_WIDTHS)]
    points = {point: point + short for point in sites + widths}
    if backbone in _MAIN_SITES:
        # The widest slices are the default, so here the two curves share a run.
        points[widths[-1]] = points[f"site={_MAIN_SITES[backbone]}"]
    return points


def sweep_points(backbone: str, profile: str) -> list[str]:
    """Figure 2's variants, each once."""
    return list(dict.fromkeys(sweep(backbone, profile).values()))


def _plus() -> Runs:
    ablations = (("minilm", "plus", "human", change) for change in PLUS_ABLATIONS.values())
    return chain(_main(["plus", "matching", *PAPER_METHODS]), ablations)


def _repeated() -> Runs:
    cheap = [name for name in (*BEST_OF, *_TABLE_7) if name != "causalm"]
    runs = chain(_main([*PAPER_METHODS, "plus"], ["human"]), _main(cheap))
    return (run for run in runs if run[0] in REPEATED)


RESULTS: dict[str, Callable[[str], Runs]] = {
    "table1": lambda _: chain(
        _main([*PAPER_METHODS, "s_learner", "editor"]), _main(BEST_OF, ["none"])
    ),
    "table2": lambda _: _main(PAPER_METHODS),
    "table3": lambda _: _main(PAPER_METHODS),
    "table4": lambda _: _hi(["bert"], "no_probe", "no_interchange"),
    "table6": lambda _: _main(["approx", "s_learner", "inlp"], ["none"]),
    "table7": lambda _: _main(_TABLE_7),
    "table8": lambda _: _hi(BACKBONES, "", *ABLATIONS),
    "table9": lambda _: _main(["hi"]),
    "table10": lambda _: _hi(["bert"], ""),
    "table11": lambda _: _hi(["bert"], ""),
    "figure2": lambda profile: chain.from_iterable(
        _hi([name], *sweep_points(name, profile)) for name in BACKBONES
    ),
    "figure3": lambda _: _main(["editor"], ["human"]),
    "figure4": lambda _: _main(["editor"], ["sampled"]),
    "figure5": lambda _: _hi(["bert"], ""),
    "figure6": lambda _: _hi(["bert"], ""),
    "departures": lambda _: _hi(["minilm"], "", *DEPARTURES),
    "plus": lambda _: _plus(),
    "seeds": lambda _: _repeated(),
}


def specs_for(results: Iterable[str], profile: str, backbones: Iterable[str] = ()) -> list[Spec]:
    """The runs behind those results (all, if none is named), those of one black box together."""
    profile = choose(profile, PROFILES, "profile")
    names = [choose(fold(name).replace(" ", ""), RESULTS, "result") for name in results] or RESULTS
    wanted = [choose(name, BACKBONES, "backbone") for name in backbones] or BACKBONES
    specs: dict[Spec, None] = {}
    for name in names:
        # The departures are many runs of one model, so they are always measured at small scale.
        scale = "quick" if name == "departures" else profile
        for seed in PAPER_SEEDS if scale == "paper" else MORE_SEEDS if name == "seeds" else (0,):
            specs.update(
                {
                    Spec("cebab", *run, scale, seed): None
                    for run in RESULTS[name](scale)
                    if run[0] in wanted
                }
            )
    return sorted(specs, key=lambda spec: (BACKBONES.index(spec.backbone), spec.profile, spec.seed))
