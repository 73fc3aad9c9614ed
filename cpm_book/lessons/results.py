"""Tables that set our recorded results beside the CPM paper's. Nothing here needs torch."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd

from cpm_book.datasets.published import published
from cpm_book.lessons.display import table
from cpm_book.runs import claims, cpm_results
from cpm_book.runs.claims import NOT_RUN
from cpm_book.runs.cpm_results import MODELS, QUOTED_ONLY
from cpm_book.runs.measures import Measure, Run

Cell = Callable[[str], Measure | None]  # from a backbone's name


def source(shown: Iterable[tuple[str, Measure | None]], results: str) -> str:
    """A caption's account of these measures, each given with its backbone."""
    seeds: dict[str, set[int]] = {}
    marked = False
    for backbone, found in shown:
        marked = marked or bool(_mark(backbone, found))
        seeds.setdefault(MODELS[backbone], set()).add(found.seeds if found else 0)
    repeated = [name for name, counts in seeds.items() if max(counts) > 1]
    most = max(max(counts) for counts in seeds.values())
    account = "CEBaB, recorded: profile book, one seed"
    if repeated:
        every = all(seeds[name] == {most} for name in repeated)
        account += f", or {'' if every else 'up to '}{most} for {' and '.join(repeated)}"
    if marked:
        account += (
            ". ‡ marks a run on a second black box, trained by the same recipe on another machine, "
            "which compares only roughly with the unmarked cells"
        )
    lacking = any(0 in counts for counts in seeds.values())
    return account + "." + f" What is not run, `cpm reproduce {results}` fills." * lacking


def _mark(backbone: str, found: Measure | None) -> str:
    """For a cell that explains another black box than its backbone's main run does."""
    main = {one["spec"]["seed"]: one["black_box"] for one in Run(backbone, "hi").records()}
    return "‡" * any(
        main.get(one["spec"]["seed"], one["black_box"]) != one["black_box"]
        for one in (found.records if found else ())
    )


def by_backbone(
    rows: Mapping[str, Cell],
    caption: str,
    results: str,
    backbones: Iterable[str] = MODELS,
    digits: int = 2,
) -> None:
    """Show a row for each measure and a column for each backbone, with 95% intervals."""
    found = {name: {row: cell(name) for row, cell in rows.items()} for name in backbones}
    cells = {
        MODELS[name]: {
            row: f"{one:.{digits}f}{_mark(name, one)}" if one else NOT_RUN
            for row, one in column.items()
        }
        for name, column in found.items()
    }
    shown = [(name, one) for name, column in found.items() for one in column.values()]
    table(pd.DataFrame(cells), f"{caption} {source(shown, results)}")


def beside_paper(
    number: str, metric: str, caption: str, more: Iterable[tuple[str, str]] = (), results: str = ""
) -> None:
    """Show one metric of a published table as "ours (the paper's)", with `more` rows of ours.

    `results` is what `cpm reproduce` must run for those rows, if the table's own runs lack them.
    """
    cells = published("cpm").query("table == @number and metric == @metric")
    quoted = cells.set_index(["counterfactuals", "method", "model"])["mean"].to_dict()
    rows = list(dict.fromkeys([*(key[:2] for key in quoted), *more]))
    rows.sort(key=lambda row: ["none", "sampled", "human"].index(row[0]))
    grid, shown = {}, []
    for backbone, model in MODELS.items():
        column = []
        for pairs, method in rows:
            found = cpm_results.ours(number, model, pairs, method, metric)
            own = f"{found.mean:.2f}{_mark(backbone, found)}" if found else NOT_RUN
            if method == QUOTED_ONLY or (backbone, method) == ("lstm", "CausaLM"):
                own = ""
            else:
                shown.append((backbone, found))
            paper = quoted.get((pairs, method, model))
            theirs = "" if paper is None else "(?)" if np.isnan(paper) else f"({paper:.2f})"
            column.append(f"{own} {theirs}".strip())
        grid[model] = column
    frame = pd.DataFrame(grid, pd.MultiIndex.from_tuples(rows, names=["Pairs", "Method"]))
    lost = ", or ? where it is illegible" * bool(cells["mean"].isna().any())
    table(
        frame,
        f"{caption} {source(shown, results or f'table{number}')} "
        f"In brackets, the figure quoted from the paper's Table {number}{lost}.",
    )


def verdicts(name: str) -> str:
    """Show each case of a claim with its paired interval, and return the tally in words."""
    claim, cases = claims.CLAIMS[name], claims.cases(name)
    marks = {claims.HOLDS: "✓", claims.FAILS: "✗", claims.UNCLEAR: "?"}
    backbones = {model: backbone for backbone, model in MODELS.items()}
    shown = list(zip(cases["model"].map(backbones), cases["measure"], strict=True))
    cases["cell"] = [
        f"{marks[verdict]} {found:.3f}{_mark(backbone, found)}" if found else NOT_RUN
        for (backbone, found), verdict in zip(shown, cases["verdict"], strict=True)
    ]
    cases["case"] = cases["case"].str.partition(":")[0]
    grid = cases.pivot(index="case", columns="model", values="cell")
    lacking = NOT_RUN in set(cases["verdict"])
    pairing = " Follow it with `--paired`, so that both sides share a black box." * lacking
    table(
        grid.loc[cases["case"].unique(), list(backbones)].rename_axis(index=None, columns=None),
        f'"{claim.words}." {claim.quantity}, with its paired 95% interval: ✓ if that is all above '
        f"{claim.threshold:g}, ✗ if all below, and ? if neither. "
        + source(shown, claim.results)
        + pairing,
    )
    return claims.tally(cases["verdict"])
