"""A language model behind an address, which a server on this machine stands in for."""

import _thread
import itertools
import json
import re
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest

from cpm_book.datasets.confounded import confounded_reviews, food_critic
from cpm_book.runs.replies import CachedLanguageModel
from cpm_core import InputError
from cpm_core.files import digest
from cpm_explain import explain_text
from cpm_explain.models import replies
from cpm_explain.models.replies import ReplyStore
from cpm_explain.models.text.endpoint import NO_CLASS, PromptedModel

KEY = "sk-a-long-secret-key"
PROMPT = "Is {this} good or bad? Review: {text}"
TEXTS = list(confounded_reviews(30)["text"])
GOOD = (food_critic(TEXTS)["good"] > 0.5).tolist()
CALLS = len(TEXTS) + 10


def says(content, ending="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": ending}]}


def fails(status, message=""):
    return status, {"error": {"message": message}}


def verdict(request):
    return food_critic([request["messages"][-1]["content"]]).iloc[0].idxmax()


@contextmanager
def serving():
    """It judges the food, unless `next` has an answer for it to give, or `answer` is replaced."""
    state = SimpleNamespace(requests=[], headers=[], next=[], moved_to="")
    state.answer = lambda request: says(f"It is {verdict(request).upper()}.")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.requests.append(request)
            state.headers.append(str(self.headers))
            status, body = state.next.pop(0) if state.next else state.answer(request)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.send_header("Location", state.moved_to)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{running.server_port}"
        yield state
        running.shutdown()


@pytest.fixture
def server(elsewhere, monkeypatch):
    monkeypatch.setenv("CPM_REPLIES", str(elsewhere / "data" / "replies.sqlite"))
    monkeypatch.setenv("CPM_ENDPOINT_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setattr(replies, "REQUESTS_AT_ONCE", 1)
    with serving() as state:
        yield state


def model(server, say=print):
    return PromptedModel("judge", server.url, PROMPT, ["bad", "good"], say)


def judged(server):
    return model(server).ask(TEXTS).table["good"].tolist()


def test_calls_are_announced_retried_and_never_made_twice(server):
    said = []
    server.next += [fails(429), fails(500)]
    assert model(server, said.append).ask(TEXTS).table["good"].tolist() == GOOD
    prompts = [request["messages"][-1]["content"] for request in server.requests]
    assert f"Is {{this}} good or bad? Review: {TEXTS[0]}" in prompts
    assert f"Making {CALLS} calls" in said[0] and len(prompts) == CALLS + 2
    assert model(server, said.append).ask(TEXTS).table["good"].tolist() == GOOD
    assert "Making 0 calls" in said[1] and len(server.requests) == CALLS + 2


def test_a_denial_is_no_class_and_is_not_paid_for_again(server):
    usual = server.answer
    server.answer = lambda asked: says("Not good.") if TEXTS[12] in str(asked) else usual(asked)
    asked = model(server)
    table = asked.ask(TEXTS).table
    assert table.loc[TEXTS[12]].to_dict() == {"bad": 0, "good": 0, NO_CLASS: 1}
    assert "1 of 30 replies" in asked.warnings[0]
    assert model(server).ask(TEXTS).table.equals(table) and len(server.requests) == CALLS


@pytest.mark.parametrize(
    "answer, message",
    [
        (says(f"Your key is {KEY}"), r"state none of the classes.*\[key\]"),
        (fails(400, f"No such model for {KEY}"), r"refused.*No such model for \[key\]"),
        (says("good", "length"), "cut off"),
    ],
)
def test_a_run_that_gets_no_classes_stops_early_and_the_key_is_not_quoted(server, answer, message):
    server.answer = lambda _: answer
    with pytest.raises(InputError, match=message):
        judged(server)
    assert len(server.requests) <= 16


@pytest.mark.parametrize(
    "form",
    [
        "<think>It might be {wrong}.</think>\n{right}",
        "Is it {wrong}? No.\n</think>\n\n**{right}**",
        "[THINK]Not {right}, or is it?[/THINK]Answer: {right}",
    ],
)
def test_a_model_that_reasons_gets_room_and_its_reasoning_is_not_read(server, form):
    def answer(request):
        right = verdict(request)
        wrong = "bad" if right == "good" else "good"
        if request["max_tokens"] < 3000:
            return says(f"It is {wrong}.", "length")
        return says(form.format(right=right, wrong=wrong))

    server.answer = answer
    assert judged(server) == GOOD and len(server.requests) == CALLS + 1


@pytest.mark.parametrize(
    "refused",
    [["temperature"], ["max_tokens", "temperature"], ["max_tokens", "max_completion_tokens"]],
)
def test_options_that_a_model_refuses_are_left_out_from_then_on(server, refused):
    def answer(request):
        if sent := [name for name in refused if name in request]:
            return fails(422, f"{sent[0]} is not permitted")
        return says([{"type": "thinking"}, {"type": "text", "text": verdict(request)}])

    server.answer = answer
    assert judged(server) == GOOD and len(server.requests) == CALLS + len(refused)


@pytest.mark.parametrize(
    "refusal",
    [fails(403, "Flagged, for temperature"), says("bad", "content_filter"), (200, {"choices": []})],
)
def test_texts_that_a_filter_refuses_are_left_out_of_the_effect(server, elsewhere, refusal):
    before = [f"Order {number} came hot." for number in range(100, 140)]
    after = [text.replace("hot", "cold") for text in before]
    edits = pd.DataFrame({"text": before, "counterfactual": after, "concept": "heat"})

    def answer(request):
        prompt = request["messages"][-1]["content"]
        is_refused = "Order 11" in prompt and "cold" in prompt
        return refusal if is_refused else says("bad" if "cold" in prompt else "good")

    server.answer = answer
    (elsewhere / "prompt.txt").write_text("{text}")
    options = {"endpoint": server.url, "prompt": "prompt.txt", "classes": "bad,good"}
    report = explain_text(edits, "judge", **options)
    assert report.effects[["effect", "texts"]].to_numpy().tolist() == [[1, 30], [-1, 30]]
    assert report.summary["predicted"] == [30, 40] and "For 10 of 80" in str(report)
    assert sum("temperature" in request for request in server.requests) == 90


def test_each_key_goes_only_to_its_own_server(server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: for-openai\nApi-Key: for-openai")
    monkeypatch.setenv("CPM_EDITOR_KEY", "for-the-baseline")
    monkeypatch.setenv("CPM_EDITOR", "writer")
    monkeypatch.setenv("CPM_EDITOR_URL", server.url)

    def keys_sent(call):
        server.headers.clear()
        call()
        keys = (KEY, "for-openai", "for-the-baseline")
        return [key for key in keys if key in "".join(server.headers)]

    assert keys_sent(lambda: model(server).ask(TEXTS[:1])) == [KEY]
    assert keys_sent(lambda: CachedLanguageModel()(["a"])) == ["for-the-baseline"]
    monkeypatch.delenv("CPM_ENDPOINT_KEY")
    server.next.append(fails(401))
    with pytest.raises(InputError, match="set CPM_ENDPOINT_KEY"):
        model(server).ask(TEXTS[1:2])
    assert "for-openai" not in "".join(server.headers)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    assert keys_sent(lambda: model(server).ask(TEXTS[2:3])) == ["for-openai"]


def test_a_key_does_not_follow_a_redirect_to_another_server(server):
    with serving() as other:
        server.moved_to = other.url
        server.answer = lambda _: (307, {})
        assert model(server).ask(TEXTS[:1]).table["good"].tolist() == GOOD[:1]
    assert KEY in server.headers[0] and KEY not in "".join(other.headers)


def test_replies_that_are_on_their_way_survive_a_failure(server, monkeypatch):
    monkeypatch.setattr(replies, "REQUESTS_AT_ONCE", 3)
    together = threading.Barrier(3)
    arrivals = itertools.count()
    usual = server.answer

    def answer(request):
        is_refused = next(arrivals) < 3 and together.wait(60) == 0
        return fails(402) if is_refused else usual(request)

    server.answer = answer
    with pytest.raises(InputError, match="402"):
        judged(server)
    assert len(stored(ReplyStore().path)) == len(server.requests) - 1
    assert judged(server) == GOOD and len(server.requests) == CALLS + 1


def stored(path):
    with closing(sqlite3.connect(path)) as store:
        return store.execute("SELECT reply FROM replies").fetchall()


def test_ctrl_c_keeps_the_replies_so_far_and_does_not_wait_for_a_silent_server(server, monkeypatch):
    monkeypatch.setattr(replies, "_SECONDS_AFTER_CTRL_C", 0)
    released = threading.Event()
    usual = server.answer

    def answer(request):
        if len(server.requests) == 6:
            _thread.interrupt_main()
            released.wait(60)
            return fails(401)
        return usual(request)

    server.answer = answer
    with pytest.raises(KeyboardInterrupt):
        judged(server)
    assert len(stored(ReplyStore().path)) == 5
    assert judged(server) == GOOD and len(server.requests) == CALLS + 1
    released.set()


def test_a_full_disk_stops_the_calls_and_loses_no_stored_reply(server, monkeypatch):
    connect = sqlite3.connect

    def with_little_room(*arguments, **options):
        store = connect(*arguments, **options)
        store.execute("PRAGMA max_page_count = 3")
        return store

    server.answer = lambda request: says(f"{verdict(request)}. {'Yum. ' * 100}")
    with monkeypatch.context() as full, pytest.raises(InputError, match="disk is full.*Make room"):
        full.setattr(sqlite3, "connect", with_little_room)
        judged(server)
    assert 1 < len(server.requests) < 10
    assert judged(server) == GOOD and len(server.requests) == CALLS + 1


def store_in_cache(folder, rows):
    (folder / "cache").mkdir()
    with closing(sqlite3.connect(folder / "cache/replies.sqlite")) as old, old:
        old.execute("CREATE TABLE replies (key TEXT PRIMARY KEY, reply TEXT)")
        old.executemany("INSERT INTO replies VALUES (?, ?)", rows)


def test_replies_in_the_cache_are_found_and_outlive_it(elsewhere):
    store_in_cache(elsewhere, [("a key", "The soup was cold.")])
    assert ReplyStore().get(["a key"]) == {"a key": "The soup was cold."}
    shutil.rmtree(elsewhere / "cache")
    assert ReplyStore().get(["a key"]) == {"a key": "The soup was cold."}


def test_a_class_that_was_stored_without_its_reply_is_not_trusted(server, elsewhere):
    """It may have been read from "Not good"."""
    fingerprint = digest(["judge", server.url, PROMPT, ["bad", "good"]])
    store_in_cache(elsewhere, [(digest([fingerprint, turn, "Soup."]), "good") for turn in (0, 1)])
    model(server).ask(["Soup."])
    assert len(server.requests) == 2


def test_by_default_replies_are_stored_outside_the_cache(server, elsewhere, monkeypatch):
    monkeypatch.delenv("CPM_REPLIES")
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: elsewhere / "home" / name)
    model(server).ask(["Soup."])
    assert len(stored(elsewhere / "home/cpm-core/replies.sqlite")) == 2


def test_a_damaged_store_of_replies_is_set_aside(server, caplog):
    store = ReplyStore()
    store.path.write_text("not a database " * 100)
    ReplyStore().put([("key", "reply")])
    assert ReplyStore().get(["key", "other"]) == {"key": "reply"}
    assert "replies.sqlite is damaged" in caplog.text
    assert len(list(store.path.parent.glob(".replies.sqlite.*.damaged"))) == 1


@pytest.mark.integration
def test_the_command_explains_it_and_no_file_has_the_key(server, cpm, elsewhere):
    confounded_reviews(200).to_csv("in.csv", index=False)
    (elsewhere / "prompt.txt").write_text(PROMPT)
    options = "--model judge --prompt prompt.txt --classes bad,good --edits 20 --out out"
    code, printed, error = cpm(
        *f"explain text in.csv --concepts food,service --endpoint {server.url} {options}".split()
    )
    assert code == 0, error
    announced = re.findall(r"Making (\d+) calls", printed + error)
    assert sum(map(int, announced)) == len(server.requests)
    findings = json.loads((elsewhere / "out/summary.json").read_bytes())["findings"]
    assert "“food”" in findings[0] and "by 100 percentage points" in findings[0]
    assert "“service” has no clear effect" in findings[1]
    files = [path for path in elsewhere.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)
