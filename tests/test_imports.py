import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "cpm_core"
GROUND = {"errors", "files", "locations", "progress", "metrics", "plots", "conformal", "coloured"}
MAY_IMPORT = {
    "datasets": GROUND,
    "proxy": GROUND - {"locations"} | {"datasets"},
    "cmic": GROUND - {"locations"} | {"datasets"},
    "baselines": GROUND - {"locations"} | {"datasets", "proxy"},
    "runs": GROUND | {"datasets", "proxy", "baselines", "cmic"},
    "reports": GROUND | {"datasets", "proxy", "cmic"},
}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    trees = [
        ast.parse(path.read_text(encoding="utf-8")) for path in (PACKAGE / layer).rglob("*.py")
    ]
    imports = [
        node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)
    ]
    names = [f"{node.module}.{alias.name}".split(".") for node in imports for alias in node.names]
    used = {parts[1] for parts in names if parts[0] == "cpm_core"}
    assert "errors" in used and used - {layer} <= MAY_IMPORT[layer]


def test_the_package_and_its_light_commands_do_not_import_torch():
    script = """
import sys, cpm_core, cpm_core.cli
cpm_core.icace_error, cpm_core.CMIC
for arguments in (["--help"], ["results"], ["data"]):
    cpm_core.cli.app(arguments, standalone_mode=False)
sys.exit(", ".join({"torch", "transformers"} & set(sys.modules)) or 0)
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
