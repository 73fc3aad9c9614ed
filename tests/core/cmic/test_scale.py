"""Run with `-m slow -s` to see the CPU time and the peak memory."""

import json
import subprocess
import sys

import pytest

SCRIPT = """
import json, resource, time
import numpy as np, pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from cpm_core import CMIC

rng, rows = np.random.default_rng(0), 1_000_000
X = pd.DataFrame({f"x{i}": rng.normal(size=rows) for i in range(24)})
for i in range(6):
    X[f"c{i}"] = pd.Categorical.from_codes(rng.integers(0, 8, rows), list("abcdefgh"))
score = X.iloc[:, :8] @ (1 / np.arange(1, 9)) + X["x8"] * X["x9"] + X["c0"].isin(["a", "b"])
model = HistGradientBoostingClassifier(random_state=0).fit(X[:20_000], score[:20_000] > 0)
start = time.process_time()
cmic = CMIC(model, random_state=0).fit(X)
print(json.dumps({
    "cpu_seconds": round(time.process_time() - start, 1),
    "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2),
    "completeness": cmic.completeness_,
    "notes": cmic.notes_,
}))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's measure of peak memory")
def test_a_million_rows_by_thirty_columns():
    result = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT]))
    print(result)
    assert result["peak_gb"] < 4 and result["completeness"] > 0.85
    assert "sample of 20,000 rows; effects use all 1,000,000" in result["notes"][0]
