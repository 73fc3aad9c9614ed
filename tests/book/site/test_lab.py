"""`cpm lab`, on books of a few cells."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from cpm_book.site import build


def read(name):
    return Path("lab", name).read_text(encoding="utf-8")


def test_only_the_notebooks_that_the_reader_has_not_changed_are_renewed(tiny_book, cpm):
    tiny_book(edited=["first"], untouched=["first"], deleted=["first"])
    assert cpm("lab", "--no-open")[0] == 0
    Path("lab/edited.ipynb").write_text("my work")
    Path("lab/notes.txt").write_text("my notes")
    Path("lab/deleted.ipynb").unlink()
    assert "Kept" not in cpm("lab", "--no-open")[2]
    assert "first" in read("deleted.ipynb")

    tiny_book(edited=["second"], untouched=["second"], deleted=["second"])
    for _ in range(2):
        code, _, said = cpm("lab", "--no-open")
        assert code == 0 and said.count("Kept") == 1 and "Kept your edited.ipynb" in said
    assert read("edited.ipynb") == "my work"
    assert read("notes.txt") == "my notes"
    assert "second" in read("untouched.ipynb")


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("[1")])
def test_work_is_kept_when_the_list_of_checksums_is_lost(damage, tiny_book, cpm):
    tiny_book(one=[])
    cpm("lab", "--no-open")
    Path("lab/one.ipynb").write_text("my work")
    damage(Path("lab/.written.json"))
    assert cpm("lab", "--no-open")[0] == 0
    assert read("one.ipynb") == "my work"


@pytest.mark.parametrize("lost", [[], [".written.json", "start.ipynb"]])
def test_a_students_copy_stays_one(lost, tiny_book, cpm):
    exercise = "```{exercise}\n:label: a\nWhy?\n```\n\n```{solution} a\nA zebu.\n```"
    tiny_book(one=[exercise], two=[])
    cpm("lab", "--no-open", "--student")
    for name in [*lost, "one.ipynb"]:
        Path("lab", name).unlink()
    code, _, said = cpm("lab", "--no-open")
    assert code == 0 and "student edition" in said and "zebu" not in read("one.ipynb")
    cpm("lab", "--no-open", "--folder", "mine")
    assert "zebu" in Path("mine/one.ipynb").read_text()


def test_a_build_leaves_the_readers_copy_alone(tiny_book, cpm, monkeypatch):
    tiny_book(one=[])
    cpm("lab", "--no-open")
    Path("lab/one.ipynb").write_text("my work")
    monkeypatch.setattr(build, "render", lambda *_: None)
    assert cpm("book", "--no-run", "--student")[0] == 0
    assert read("one.ipynb") == "my work"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--chapter two", "chapter"),
        ("one", "--chapter one"),
        ("--no-open --port 1", "leave out --port"),
        ("--folder _toc.yml", "is a file"),
        ("--folder book", "book's own"),
        ("--folder _build/student", "`cpm book` empties"),
        ("--folder other", "already holds"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message, tiny_book, cpm, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab.labapp", None)  # so that none can start a server
    tiny_book(one=[])
    Path("other").mkdir()
    Path("other/thesis.tex").touch()
    code, _, error = cpm("lab", *options.split())
    assert code == 2 and message in error and not list(Path().rglob("start.ipynb"))


def test_without_jupyterlab_the_extra_is_named(tiny_book, cpm, monkeypatch):
    tiny_book(one=[])
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    code, _, error = cpm("lab")
    assert code == 2 and ".[lab]" in error
    assert cpm("lab", "--no-open")[0] == 0


def wait_until(condition, server):
    deadline = time.monotonic() + 120
    while not condition():
        assert server.poll() is None, "The server ended."
        assert time.monotonic() < deadline, "The server never became ready."
        time.sleep(0.2)


def is_listening(port):
    try:
        socket.create_connection(("localhost", port)).close()
    except ConnectionRefusedError:
        return False
    return True


@pytest.mark.integration
def test_jupyterlab_serves_the_copy_on_localhost_and_wants_a_token(tiny_book, elsewhere):
    tiny_book(one=["A quokka."])
    mine = elsewhere / "CONFIG"
    (mine / "work").mkdir(parents=True)
    settings = {
        "ServerApp": {"base_url": "/own/", "default_url": "/tree", "notebook_dir": str(mine)},
        "ContentsManager": {"root_dir": str(mine), "preferred_dir": "work"},
        "FileContentsManager": {"root_dir": str(mine), "preferred_dir": "work"},
        "AsyncLargeFileManager": {"root_dir": str(mine)},
    }
    settings["ServerApp"]["preferred_dir"] = str(mine / "work")
    (mine / "jupyter_server_config.json").write_text(json.dumps(settings))
    folders = {f"JUPYTER_{name}_DIR": str(elsewhere / name) for name in ("CONFIG", "RUNTIME")}
    command = [sys.executable, "-m", "cpm_book", "lab", "--chapter", "one"]
    options = ["--no-browser", "--allow-root", "--port=0"]
    server = subprocess.Popen(command + options, env={**os.environ, **folders})
    try:
        wait_until(lambda: list(elsewhere.glob("RUNTIME/jpserver-*-open.html")), server)
        about = json.loads(next(elsewhere.glob("RUNTIME/jpserver-*.json")).read_text())
        # Jupyter writes its files before it listens.
        wait_until(lambda: is_listening(about["port"]), server)
        assert about["hostname"] == "localhost" and about["base_url"] == "/own/"
        fetch = build_opener(ProxyHandler({})).open
        address = f"{about['url']}api/contents/one.ipynb"
        with pytest.raises(HTTPError, match="403"):
            fetch(address)
        notebook = fetch(f"{address}?token={about['token']}").read()
        assert b"quokka" in notebook and b"start.ipynb" in notebook
        assert "lab/tree/one.ipynb" in next(elsewhere.glob("RUNTIME/*-open.html")).read_text()
    finally:
        server.terminate()
        server.wait()
