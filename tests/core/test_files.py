import pytest

from cpm_core import InputError
from cpm_core.files import atomic_file, atomic_folder


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "a") as scratch:
        scratch.write_text("ne")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_a_folder_is_replaced_only_when_asked_and_only_when_finished(tmp_path):
    folder = tmp_path / "folder"
    with atomic_folder(folder) as scratch:
        (scratch / "first").touch()
    with pytest.raises(InputError, match="new or empty"), atomic_folder(folder):
        pass
    with pytest.raises(KeyboardInterrupt), atomic_folder(folder, replace=True):
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.rglob("*")] == ["folder", "first"]
    with atomic_folder(folder, replace=True) as scratch:
        (scratch / "second").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["folder", "second"]
