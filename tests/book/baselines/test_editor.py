from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
from local_server import chatting

from cpm_book.baselines.base import answer_all
from cpm_book.baselines.editor import LanguageModelEditor, prompt
from cpm_book.runs.replies import CachedLanguageModel, chosen_language_model
from cpm_core import InputError

GOLD = pd.DataFrame([{"label": 0, "food": "negative", "service": "unknown"}])


def test_the_prompt_has_the_paper_s_format():
    examples = pd.DataFrame({"text": ["Loud.\nGood soup."], "counterfactual": ["Good soup."]})
    assert prompt(examples, "A din.", "noise", "unknown") == (
        "Make the following restaurant reviews include NOT mentions of NOISE.\n\n"
        "Original: Loud. Good soup.\nNOT mentions of NOISE: Good soup.\n\n"
        "Original: A din.\nNOT mentions of NOISE:"
    )


@pytest.mark.parametrize(("kind", "count"), [("human", 6), ("sampled", 4)])
def test_examples_set_the_value_and_start_like_the_text(world, kind, count):
    editor = LanguageModelEditor(world.training_data(kind))
    (asked,) = editor.prompts(
        ["bland table"], editor.interventions.number("food", "positive"), GOLD
    )
    assert asked.count("POSITIVE mentions of FOOD: fresh") == count
    assert [line.split()[1] for line in asked.split("\n\n")[1:4]] == ["bland"] * 3


def test_a_perfect_editor_has_no_error(world):
    def complete(prompts):
        replies = []
        for one in prompts:
            *_, original, goal = one.splitlines()
            signs = world.signs([original.removeprefix("Original: ")])[0]
            values = [["negative", "unknown", "positive"][sign + 1] for sign in signs]
            values["SERVICE" in goal] = goal.split()[0].lower().replace("not", "unknown")
            replies.append(world.text(*values))
        return replies

    editor = LanguageModelEditor(replace(world.training_data("human"), complete=complete))
    found = answer_all(editor, world.corpus.questions("test"))
    np.testing.assert_allclose(found, world.true_effects(), atol=1e-6)


@pytest.mark.parametrize("reply", ["", "table " * 500])
def test_an_unreadable_reply_is_counted_and_has_no_effect(world, reply):
    editor = LanguageModelEditor(replace(world.training_data("human"), complete=lambda _: [reply]))
    assert not editor.effect(["bland table"], "food", "positive", GOLD).any()
    assert editor.notes["unusable"] == 1


@pytest.fixture(autouse=True)
def no_stored_replies(tmp_path, monkeypatch):
    monkeypatch.setenv("CPM_REPLIES", str(tmp_path / "replies.sqlite"))


@pytest.fixture
def endpoint(elsewhere, monkeypatch):
    """Yields the requests that it has had, and how to fail the next ones.

    A failure is a status, or a reply's content and its reason for finishing.
    """
    requests, failures = [], []

    def reply(path, request):
        requests.append((path, request))
        if failures:
            return failures.pop(0)
        return request["messages"][-1]["content"].upper() + "\nAnd more.", "stop"

    with chatting(reply) as url:
        monkeypatch.setenv("CPM_EDITOR_URL", f"{url}/v1")
        monkeypatch.setenv("CPM_EDITOR", "shouter")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr("cpm_explain.models.replies.REQUESTS_AT_ONCE", 1)
        yield requests, failures


def test_an_endpoint_is_retried_and_never_asked_twice(endpoint):
    requests, failures = endpoint
    failures += [429, 500]
    assert CachedLanguageModel()(["a", "b", "a"]) == ["A", "B", "A"] and len(requests) == 4
    assert CachedLanguageModel()(["b", "c"]) == ["B", "C"] and len(requests) == 5
    assert (requests[0][0], requests[0][1]["model"]) == ("/v1/chat/completions", "shouter")
    assert "127.0.0.1" not in str(chosen_language_model())


def test_a_refusal_is_named_and_loses_no_reply(endpoint, monkeypatch):
    requests, failures = endpoint
    CachedLanguageModel()(["a"])
    failures.append(401)
    with pytest.raises(InputError, match="shouter.*401"):
        CachedLanguageModel()(["a", "b"])
    assert CachedLanguageModel()(["a"]) == ["A"] and len(requests) == 2
    monkeypatch.setenv("CPM_EDITOR", "another")
    assert CachedLanguageModel()(["a"]) == ["A"] and len(requests) == 3


@pytest.mark.parametrize(
    "failure",
    [
        ("", "stop"),
        (" \n", "stop"),
        ("<think>First\nof all", "stop"),
        400,
        ("A", "content_filter"),
    ],
)
def test_an_empty_or_cut_off_reply_is_no_edit_and_is_asked_for_again(endpoint, failure):
    requests, failures = endpoint
    failures.append(failure)
    assert [CachedLanguageModel()(["a"]) for _ in range(3)] == [[""], ["A"], ["A"]]
    assert len(requests) == 2


@pytest.mark.parametrize("beginning", [None, "\nThe so", "<think>Hmm.\nThe soup"])
def test_a_model_that_runs_out_of_tokens_gets_more(endpoint, beginning):
    requests, failures = endpoint
    failures += [(beginning, "length"), ("<think>Hmm.\nSo.</think>\nThe soup was hot.", "stop")]
    assert CachedLanguageModel()(["a"]) == ["The soup was hot."]
    assert [request["max_tokens"] for _, request in requests] == [80, 16_000]


def test_a_whole_line_counts_though_the_next_was_cut_off(endpoint):
    _, failures = endpoint
    failures.append(("The soup was hot.\nOrig", "length"))
    assert CachedLanguageModel()(["a"]) == ["The soup was hot."]


def test_an_endpoint_that_mostly_fails_stops_the_run_early(endpoint):
    requests, failures = endpoint
    prompts = [str(number) for number in range(40)]
    failures += [("", "stop")] * 8
    with pytest.raises(
        InputError, match="8 of 8 replies from shouter were refused, empty or cut off"
    ):
        CachedLanguageModel()(prompts)
    assert len(requests) == 8
    CachedLanguageModel()(prompts[:10])
    failures += [("", "stop")] * 8
    assert CachedLanguageModel()(prompts[:20]).count("") == 8


def test_a_local_model_continues_each_prompt_the_same_way_each_time(elsewhere, monkeypatch):
    model, words = tiny.classifier("gpt2", depth=1)
    words.eos_token = "[SEP]"
    for part in (model, words):
        part.save_pretrained(elsewhere / "writer")
    monkeypatch.setenv("CPM_EDITOR", str(elsewhere / "writer"))
    editor = CachedLanguageModel()
    replies = editor(["the soup", "the waiter was rude"])
    assert all(replies) and replies == editor.model(["the soup", "the waiter was rude"])
    with pytest.raises(InputError, match="too long"):
        editor([tiny.LONG])
