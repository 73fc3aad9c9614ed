"""Which runs each of the paper's tables and figures is computed from."""

from collections.abc import Iterable
from itertools import product

from cpm_book.baselines.catalogue import BEST_OF
from cpm_book.runs.spec import COMBINED, SPLICE, WORDS, Spec, pairs_for
from cpm_core.names import choose, fold
from cpm_core.proxy.settings import PAPER_METHODS, PROFILES, Shape, default_site

# BERT first, because most of the paper's results rest on it.
SHAPES = {
    "bert": Shape("bert", 12, 768),
    "minilm": Shape("bert", 6, 384),
    "roberta": Shape("roberta", 12, 768),
    "gpt2": Shape("gpt2", 12, 768),
    "lstm": Shape("attention-lstm", 1, 300),
}
BACKBONES = tuple(SHAPES)
PAPER_SEEDS = (42, 66, 77)
MORE_SEEDS = (1, 2)
# For some runs whose cells three seeds left inconclusive.
FURTHER_SEEDS = (3, 4)

# What CPM_HI's recipe for a laptop leaves out, put back one thing at a time.
DEPARTURES = ("frozen=0", "dropout=0.1")
# Tried on GPT-2, whose macro-F1 under CPM_HI is low.
GPT2_TRAINING = {
    "All blocks trained": "frozen=0",
    "Six epochs": "epochs=6",
    "Both": "frozen=0,epochs=6",
    "A third of the interchange loss": "counterfactual_weight=1",
}
ABLATIONS = ("no_probe", "no_interchange", "random_init", "no_training")
PLUS_ABLATIONS = {
    "Temperature 1": "temperature=1",
    "No L2 head": "bet_weight=0",
    "No direction head": "direction_weight=0,turn_below=0",
    "No probe": "probe_weight=0",
    "No null questions": "null_weight=0",
    "Twice the pairs, by moving edits": "transplants=1",
}

# Figure 2's points: the paper's, unless a backbone has its own.
_PAPER_SITES = (2, 4, 6, 8, 10, 12)
_PAPER_WIDTHS = (1, 16, 64, 128, 192)
_SITES = {"minilm": (1, 2, 3, 4, 5, 6), "lstm": (), "bert": (2, 4, 6, 8, 9, 10, 11, 12)}
_WIDTHS = {"minilm": (1, 16, 64, 96), "lstm": (1, 16, 64, 75)}
# Figure 6's run. The book's two epochs are 1,168 steps, so this gives eight points.
LEARNING_CURVE = "check_every=146"
_TABLE_7 = ("x_learner", "approx", "random", "cace", "ate")

# The results whose runs do not have the seed 0.
_SEEDS = {"seeds": MORE_SEEDS, "further_seeds": FURTHER_SEEDS, "gpt2_f1": (1,)}

Runs = list[tuple[str, str, str, str]]  # backbone, method, pairs, variant


def _main(methods: Iterable[str], kinds: Iterable[str] = ("human", "sampled", "none")) -> Runs:
    """Each method on each backbone, with each of those kinds of pairs that it can use."""
    return [
        (backbone, method, pairs, "")
        for pairs, method, backbone in product(kinds, methods, BACKBONES)
        # The LSTM was never a language model, which is where CausaLM starts.
        if pairs in pairs_for(method) and (backbone, method) != ("lstm", "causalm")
    ]


def _hi(backbones: Iterable[str], *variants: str) -> Runs:
    return [(name, "hi", "human", variant) for name in backbones for variant in variants]


def sweep(backbone: str, profile: str) -> dict[str, str]:
    """Each point of Figure 2, and the variant that gives it. On a laptop each trains briefly."""
    short = "" if profile == "paper" else ",max_steps=500"
    sites = [f"site={n}" for n in _SITES.get(backbone, _PAPER_SITES)]
    widths = [f"slice_width={n}" for n in _WIDTHS.get(backbone, _PAPER_WIDTHS)]
    points = {point: point + short for point in sites + widths}
    if sites:
        # The widest slices are the default, so here the two curves share a run.
        points[widths[-1]] = points[f"site={default_site(SHAPES[backbone])}"]
    return points


def _with_more_seeds() -> Runs:
    """Both proxies, the best baselines and the ablations on the paper's models, and some others."""
    on_the_papers_models = _main([*PAPER_METHODS, "s_learner"])
    on_the_papers_models += _main(set(BEST_OF) - {"causalm"}, ["none"])
    headline = _main(["plus", "editor"], ["human"]) + _main([SPLICE, COMBINED])
    on_bert = [run for run in _main(_TABLE_7) + headline if run[0] == "bert"]
    return [
        *_main(PAPER_METHODS, ["human"]),
        *sorted(run for run in on_the_papers_models if run[0] != "minilm"),
        *on_bert,
        *_hi(["bert", "roberta", "gpt2", "lstm"], *ABLATIONS),
        *_hi(["minilm"], "random_init", "no_training"),
        ("minilm", "plus", "human", ""),
    ]


def runs_by_result(profile: str) -> dict[str, Runs]:
    """The runs behind each result that `cpm reproduce` can be asked for."""
    sweeps = [run for name in BACKBONES for run in _hi([name], *sweep(name, profile).values())]
    plus_ablations = [("minilm", "plus", "human", change) for change in PLUS_ABLATIONS.values()]
    learning_curve = _hi(["bert"], LEARNING_CURVE if profile == "book" else "")
    on_labels_alone = [("minilm", "plus", pairs, "") for pairs in ("sampled", "spliced")]
    by_words = [("lstm", SPLICE, "none", WORDS)]
    return {
        "table1": _main([*PAPER_METHODS, "s_learner", "editor"]) + _main(BEST_OF, ["none"]),
        "table2": _main(PAPER_METHODS),
        "table3": _main(PAPER_METHODS),
        "table4": _hi(["bert"], "no_probe", "no_interchange"),
        "table6": _main(["approx", "s_learner", "inlp"], ["none"]),
        "table7": _main(_TABLE_7),
        "table8": _hi(BACKBONES, "", *ABLATIONS),
        "table9": _main(["hi"]),
        "table10": _hi(["bert"], ""),
        "table11": _hi(["bert"], ""),
        "figure2": sweeps,
        "figure3": _main(["editor"], ["human"]),
        "figure4": _main(["editor"], ["sampled"]),
        "figure5": _hi(["bert"], ""),
        "figure6": learning_curve + _hi(["lstm"], ""),
        "gpt2_f1": _hi(["gpt2"], *GPT2_TRAINING.values()),
        "departures": _hi(["minilm"], "", *DEPARTURES),
        "plus": _main(["plus", "matching", *PAPER_METHODS]) + plus_ablations,
        "splice": _main([SPLICE]) + by_words + _main(["plus"], ["human"]) + on_labels_alone,
        "combined": _main(["editor", "plus"], ["human"]) + _main([SPLICE, COMBINED]),
        "seeds": _with_more_seeds(),
        "further_seeds": _hi(["gpt2", "roberta"], "")
        + _hi(["lstm"], "no_interchange", "no_training"),
    }


def specs_for(results: Iterable[str], profile: str, backbones: Iterable[str] = ()) -> list[Spec]:
    """The runs behind those results (all, if none is named), those of one black box together."""
    profile = choose(profile, PROFILES, "profile")
    runs = runs_by_result(profile)
    names = [choose(fold(name).replace(" ", ""), runs, "result") for name in results]
    wanted = [choose(name, BACKBONES, "backbone") for name in backbones]
    specs = []
    for name in names or runs:
        # The departures are many runs of one model, so they are always measured at small scale.
        scale = "quick" if name == "departures" else profile
        seeds = _SEEDS.get(name, (0,))
        for seed in PAPER_SEEDS if scale == "paper" else seeds:
            specs += [Spec("cebab", *run, scale, seed) for run in runs[name]]
    specs = [spec for spec in dict.fromkeys(specs) if not wanted or spec.backbone in wanted]
    return sorted(specs, key=lambda spec: (BACKBONES.index(spec.backbone), spec.profile, spec.seed))
