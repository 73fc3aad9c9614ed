"""A language model behind an address, which a server on this machine stands in for."""

import json
from types import SimpleNamespace

import pytest
from local_server import chatting

from cpm_book.datasets.confounded import confounded_reviews, food_critic
from cpm_core import InputError
from cpm_explain.models.chat import ReplyStore
from cpm_explain.models.text.endpoint import NO_CLASS, PromptedModel, class_named

KEY = "sk-a-long-secret-key"
PROMPT = "Is {this} good or bad? Review: {text}"
TEXTS = list(confounded_reviews(50)["text"])


@pytest.fixture
def server(elsewhere, monkeypatch):
    """It judges the food, unless `failures` has a status or a reply for it to give next."""
    state = SimpleNamespace(prompts=[], failures=[])

    def reply(_, request):
        state.prompts.append(request["messages"][-1]["content"])
        if state.failures:
            return state.failures.pop()
        return f"It is {food_critic(state.prompts[-1:]).iloc[0].idxmax().upper()}.", "stop"

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("cpm_explain.models.chat.REQUESTS_AT_ONCE", 1)
    with chatting(reply) as state.url:
        yield state


def model(server, say=print):
    return PromptedModel("judge", server.url, PROMPT, ["bad", "good"], say)


@pytest.mark.parametrize(
    "reply, expected",
    [("Spam.", "spam"), ("NOT spam", "not spam"), ("spam or not spam", None), ("spammy", None)],
)
def test_a_reply_must_name_one_class(reply, expected):
    assert class_named(reply, ["spam", "not spam"]) == expected


def test_calls_are_announced_retried_and_never_made_twice(server):
    said = []
    server.failures += [429, 500]
    first = model(server, said.append).ask(TEXTS).table
    assert first["good"].tolist() == (food_critic(TEXTS)["good"] > 0.5).tolist()
    assert server.prompts[0] == f"Is {{this}} good or bad? Review: {TEXTS[0]}"
    calls = len(server.prompts)
    assert f"Making {calls - 2} calls" in said[0]
    assert (
        model(server, said.append).ask(TEXTS).table.equals(first) and len(server.prompts) == calls
    )
    assert "Making 0 calls" in said[1]


def test_a_reply_with_no_class_is_counted_and_asked_again(server):
    server.failures.append(("I cannot say.", "stop"))
    asked = model(server)
    assert asked.ask(TEXTS).table[NO_CLASS].sum() == 1 and "1 of 50 replies" in asked.warnings[0]
    assert NO_CLASS not in model(server).ask(TEXTS).classes


def test_a_prompt_that_gets_no_class_stops_early_and_the_key_is_not_quoted(server):
    server.failures += [(f"Your key is {KEY}", "stop")] * 100
    with pytest.raises(InputError, match="name none of the classes") as refusal:
        model(server).ask(TEXTS)
    assert len(server.prompts) < len(TEXTS) and KEY not in str(refusal.value)


@pytest.mark.integration
def test_the_command_explains_it_and_no_file_has_the_key(server, cpm, elsewhere, monkeypatch):
    confounded_reviews(200).to_csv("in.csv", index=False)
    (elsewhere / "prompt.txt").write_text(PROMPT)
    options = "--model judge --prompt prompt.txt --classes bad,good --edits 20 --out out"
    code, printed, error = cpm(
        *f"explain text in.csv --concepts food,service --endpoint {server.url} {options}".split()
    )
    assert code == 0, error
    assert f"Making {len(server.prompts)} calls" in printed + error
    findings = json.loads((elsewhere / "out/summary.json").read_bytes())["findings"]
    assert "“food”" in findings[0] and "by 1.00" in findings[0]
    assert "“service” has no clear effect" in findings[1]
    files = [path for path in elsewhere.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)


def test_a_damaged_store_of_replies_is_set_aside(elsewhere, caplog):
    store = ReplyStore()
    store.path.write_text("not a database " * 100)
    ReplyStore().put([("key", "reply")])
    assert ReplyStore().get(["key", "other"]) == {"key": "reply"}
    assert "replies.sqlite is damaged" in caplog.text
    assert len(list(store.path.parent.glob(".replies.sqlite.*.damaged"))) == 1
