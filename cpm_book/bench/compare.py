"""`python -m cpm_book.bench.compare` times a new Python that scores one explainer."""

import subprocess
import sys
import time

from cpm_book.bench.stored import save_figures

RUNS = 5
PROGRAM = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from cpm_book import compare_explainers

def fit(data):
    def explain(texts, concept, value, outputs):
        pairs = data.pairs.query("concept == @concept and value == @value")
        nearest = make_pipeline(TfidfVectorizer(), KNeighborsRegressor(20))
        nearest.fit(pairs["text"], data.outputs[pairs["counterfactual_row"]])
        return nearest.predict(texts) - outputs
    return explain

result = compare_explainers({"nearest": fit})
assert not result.not_scored
print(len(result.table))
"""

if __name__ == "__main__":
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        rows = subprocess.check_output([sys.executable, "-c", PROGRAM])
        seconds.append(time.perf_counter() - started)
    save_figures("compare", {"rows": int(rows), "seconds": seconds})
