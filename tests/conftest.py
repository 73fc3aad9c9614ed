import os
import tempfile
from pathlib import Path

import collect_less_often  # noqa: F401
import pytest
from hypothesis import settings

from cpm_book.datasets.fetch import DataUnavailable

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# No test downloads a data set from its publisher.
os.environ["CPM_OFFLINE"] = "1"
# Tiny models are fastest on one thread, and exact comparisons need fp32.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["CPM_PRECISION"] = "fp32"
# No test writes to the user's own store of replies.
_REPLIES = tempfile.TemporaryDirectory()
os.environ["CPM_REPLIES"] = str(Path(_REPLIES.name, "replies.sqlite"))
if SHARED.is_dir():
    os.environ.setdefault("CPM_DATA_DIR", str(SHARED / "data"))


@pytest.fixture(scope="session")
def shared_file():
    """A path below ../shared. Without that folder the test is skipped; with it, nothing is."""

    def path(name):
        if not SHARED.is_dir():
            pytest.skip(f"needs {name} from ../shared")
        assert (SHARED / name).exists(), f"../shared has no {name}"
        return SHARED / name

    return path


@pytest.fixture(scope="session")
def cebab():
    from cpm_book.datasets.cebab import load_cebab

    try:
        return load_cebab()
    except DataUnavailable:
        if SHARED.is_dir():
            raise
        pytest.skip("needs CEBaB: run `cpm data cebab`")


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """A folder that `--backbone` accepts, holding a BERT small enough to train in a second."""
    import tiny

    return str(
        tiny.save_classifier(tmp_path_factory.mktemp("models") / "tiny", depth=3, spread=0.1)
    )


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Work outside the checkout, with an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CPM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CPM_REPLIES", str(tmp_path / "replies.sqlite"))
    return tmp_path


@pytest.fixture
def no_records(elsewhere):
    """Work in a checkout that has no records yet. Gives the folder where they belong."""
    (elsewhere / "cpm_core").mkdir()
    (elsewhere / "_toc.yml").write_text("format: jb-book\nroot: intro\n")
    return elsewhere / "data" / "results"


@pytest.fixture(scope="session")
def few_reviews():
    from cpm_book.datasets.generated import load_generated

    return load_generated(40, 12)


@pytest.fixture
def small_runs(elsewhere, few_reviews, monkeypatch):
    """Runs on the generated reviews read few of them, and take few steps of integration."""
    from cpm_book.runs import black_boxes, contents

    monkeypatch.setattr(black_boxes, "load_generated", lambda: few_reviews)
    monkeypatch.setattr(contents, "EXAMPLE_STEPS", 4)
    black_boxes.load_corpus.cache_clear()
    yield elsewhere
    black_boxes.load_corpus.cache_clear()


@pytest.fixture
def cpm(monkeypatch, capsys):
    """Run the command in this process, and return its exit code, stdout and stderr."""
    from cpm_book.cli import main

    def run(*arguments):
        monkeypatch.setenv("CPM_PROGRESS", "0")
        monkeypatch.setattr("sys.argv", ["cpm", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return run
