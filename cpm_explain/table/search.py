"""How the concepts were found and checked, in words."""

from cpm_core.cmic.fitting.searches import SearchAccount

_ACCOUNTS = {
    "rules": "The rules were found in {searched:,} rows, and looked for again in {others:,} other "
    "rows. Those also served to adjust the thresholds slightly. Completeness scores each search's "
    "rules on the other's rows.",
    "observed": "The rules were found in {searched:,} rows, with none kept back to check them. "
    "For completeness the search was repeated {folds} times, each time without one of {folds} "
    "parts of those rows, and scored on that part.",
    "clusters": "The clusters were found in {searched:,} rows, without the predictions. "
    "Completeness is cross-validated on those rows, in {folds} folds.",
    "none": "The concepts were given, so there was no search. Completeness is cross-validated on "
    "{others:,} rows, in {folds} folds.",
}


def search_in_words(search: SearchAccount) -> str:
    return _ACCOUNTS[search.kind].format(**vars(search), others=search.sampled - search.searched)
