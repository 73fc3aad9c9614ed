"""What the released chapters, pages and reports import still imports, with the same arguments."""

import inspect
import json
import runpy
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

HERE = Path(__file__).parent
NAMES = (HERE / "names.txt").read_text().split()
ARGUMENTS = json.loads((HERE / "arguments.json").read_text())


def test_every_released_name_imports():
    for name in NAMES:
        module, _, attribute = name.partition(":")
        exec(f"from {module} import {attribute.partition('.')[0]}", {})
        assert resolve_name(name) is not None


def test_released_arguments_keep_their_names_and_order():
    for name, released in ARGUMENTS.items():
        function = resolve_name(name)
        wrapper = function.__init__ if inspect.isclass(function) else function
        renamed = getattr(wrapper, "renamed_arguments", {})
        today = dict(inspect.signature(function).parameters)
        today.pop("self", None)
        assert list(today)[: len(released)] == [renamed.get(one, one) for one in released], name
        for added in list(today.values())[len(released) :]:
            assert added.default is not added.empty or added.kind is added.VAR_KEYWORD, name


def test_a_renamed_class_and_keyword_work_by_their_old_names():
    import tiny

    from cpm_core.proxy.black_box import BlackBoxCache, Trunk
    from cpm_core.proxy.fitting import true_effects

    pairs = tiny.training_set()[0].head(3)
    trunk = Trunk(tiny.black_box(), depth=0)
    assert isinstance(trunk, BlackBoxCache)
    assert (true_effects(trunk=trunk, pairs=pairs) == true_effects(trunk, pairs)).all()


def test_an_old_module_has_its_old_names_even_after_the_new_one_was_imported():
    from cpm_core.baselines import base

    from cpm_book.baselines.base import TrainingData

    assert base.Evidence is TrainingData
    names = {}
    exec("from cpm_core.lessons import *", names)
    assert callable(names["check"])


@pytest.mark.parametrize("statement", ["import cpm_core.runs.nope", "from cpm_core.runs import no"])
def test_a_path_that_never_existed_fails_as_usual(statement):
    with pytest.raises(ImportError):
        exec(statement, {})


def test_an_old_packages_leftover_folder_does_not_hide_it(tmp_path):
    (tmp_path / "lessons" / "__pycache__").mkdir(parents=True)
    script = f"import cpm_core; cpm_core.__path__.append({str(tmp_path)!r})\n"
    script += "from cpm_core.lessons import check"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_importing_an_old_module_imports_the_new_one_there_and_then():
    # Later, `inspect` might set it off, in the middle of torch's own import.
    script = "import sys; from cpm_core.lessons import ratings\n"
    script += "sys.exit('cpm_book.lessons.ratings' not in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_python_m_still_runs_the_command():
    finished = subprocess.run([sys.executable, "-m", "cpm_core", "data"], capture_output=True)
    assert finished.returncode == 0
    assert b"cebab" in finished.stdout


def test_python_m_runs_an_old_path_as_the_main_program(monkeypatch):
    monkeypatch.delitem(sys.modules, "cpm_core.runs.cmic", raising=False)
    started = []
    run_module = runpy.run_module
    monkeypatch.setattr(
        runpy, "run_module", lambda name, run_name: started.append((name, run_name))
    )
    run_module("cpm_core.runs.cmic", run_name="__main__")
    assert started == [("cpm_book.runs.cmic", "__main__")]
