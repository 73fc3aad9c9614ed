"""What pip would replace on Colab. tests/colab.txt says how to run the tests on its versions."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_colab_keeps_the_packages_that_its_kernel_and_torchvision_are_built_on():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = {one.name: one.specifier for one in map(Requirement, project["dependencies"])}
    lines = (ROOT / "tests" / "colab.txt").read_text(encoding="utf-8").splitlines()
    pins = (line.split("==") for line in lines if "==" in line)
    shipped = {canonicalize_name(name): version for name, version in pins}
    shared = needed.keys() & shipped.keys()
    assert {"torch", "numpy", "ipykernel"} <= shared
    replaced = {name for name in shared if shipped[name] not in needed[name]}
    assert replaced == {"chardet", "pandas", "transformers"}
