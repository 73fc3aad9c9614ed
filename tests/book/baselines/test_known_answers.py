from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
import torch

from cpm_book.baselines import causalm, conceptshap
from cpm_book.baselines.base import answer_all
from cpm_book.baselines.catalogue import baseline_class, baseline_settings
from cpm_book.baselines.learners import soft_logistic
from cpm_core import InputError
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.settings import Shape
from cpm_core.proxy.training import seeded


def sigmoid(x):
    return 1 / (1 + np.exp(-np.asarray(x, float)))


def fitted(world, method, kind="human", **changes):
    return baseline_class(method)(world.training_data(kind, **changes))


def gold(food, service):
    return pd.DataFrame([{"label": 0, "food": food, "service": service}])


SERVICE = np.array([-0.5, 0, 0.5])


def test_cace_averages_the_black_box_over_both_other_values(world):
    expected = np.mean([sigmoid(1.5 + SERVICE) - sigmoid(old + SERVICE) for old in (-1.5, 0)])
    found = fitted(world, "cace").effect(["anything"], "Food", "POSITIVE")
    np.testing.assert_allclose(found, [[-expected, expected]], atol=1e-6)


def test_ate_reads_the_true_classes_and_not_the_black_box(world):
    ate = fitted(world, "ate")
    assert ate.effect(["any"], "food", "positive").tolist() == [[-1, 1]]
    assert ate.effect(["any"], "food", "negative").tolist() == [[0.5, -0.5]]
    assert ate.effect(["any"], "service", "positive").tolist() == [[0, 0]]


def test_conexp_subtracts_conditional_means_and_asks_for_gold_labels(world):
    conexp = fitted(world, "conexp", "none")
    found = conexp.effect(["any"], "food", "positive", gold("negative", "unknown"))
    assert found[0, 1] == pytest.approx(np.mean(sigmoid(1.5 + SERVICE) - sigmoid(SERVICE - 1.5)))
    with pytest.raises(InputError, match="true labels"):
        conexp.effect(["any"], "food", "positive")


def test_approx_is_exact_when_labels_settle_the_output(world):
    found = answer_all(fitted(world, "approx", "none"), world.corpus.questions("test"))
    np.testing.assert_allclose(found, world.true_effects(), atol=1e-6)


def test_approx_keeps_the_new_value_when_nothing_matches_the_rest(world):
    found = fitted(world, "approx").effect(
        ["bland rude"], "food", "positive", gold("negative", None)
    )
    assert np.isclose(found[0, 1] + sigmoid(-2), sigmoid(1.5 + SERVICE)).any()


def test_random_heads_for_the_mean_output_whatever_is_asked(world):
    found = fitted(world, "random", "none").effect(["fresh friendly"] * 2000, "food", "positive")
    assert found[:, 1].mean() == pytest.approx(0.5 - sigmoid(2), abs=0.02) and found.std() > 0.1


@pytest.mark.parametrize(("neighbours", "services"), [(1, [-0.5]), (50, SERVICE)])
def test_matching_averages_the_nearest_texts_with_the_new_value(
    world, tiny_backbone, monkeypatch, neighbours, services
):
    matching = baseline_class("matching")
    training_data = replace(
        world.training_data("none", neighbours=neighbours), pretrained=tiny_backbone
    )
    assert (
        matching(training_data).substitutes(["fresh rude"], 1, None)[0, 0] == 6
    )  # itself, when it can
    monkeypatch.setattr(
        matching, "embed", lambda _, texts: torch.eye(3)[world.signs(texts)[:, 1] + 1]
    )
    found = matching(training_data).effect(["bland rude"], "food", "positive")
    assert found[0, 1] == pytest.approx(np.mean(sigmoid(1.5 + np.array(services))) - sigmoid(-2))


def test_soft_targets_are_fitted_and_not_their_argmax():
    features, targets = np.eye(2), np.array([[0.7, 0.3], [0.4, 0.6]])
    model = soft_logistic(features, targets, np.full(2, 1e4))
    np.testing.assert_allclose(model(features), targets, atol=2e-3)


def test_the_learners_recover_a_black_box_that_is_logistic_in_the_concepts(world):
    training_data = world.training_data("human")
    training_data.texts["weight"] *= 100  # which outweighs the regression's penalty
    for method, tolerance in [("s_learner", 0.01), ("x_learner", 0.01)]:
        found = answer_all(baseline_class(method)(training_data), world.corpus.questions("test"))
        np.testing.assert_allclose(found, world.true_effects(), atol=tolerance)
    assert len(training_data.shared) == 1


def test_inlp_removes_the_concept(world, monkeypatch):
    monkeypatch.setattr("cpm_book.baselines.directions.PROJECTIONS", 1)
    inlp = baseline_class("inlp")(world.linear_training_data(monkeypatch))
    texts = [world.text(food, "unknown") for food in ("positive", "negative")]
    after = inlp.effect(texts, "food", "positive") + world.outputs(texts)
    np.testing.assert_allclose(after, 0.5, atol=0.03)


def test_tcav_gives_the_slope_of_a_linear_head(world, monkeypatch):
    tcav = baseline_class("tcav")(world.linear_training_data(monkeypatch))
    for concept, weight in [("food", 1.5), ("service", 0.5)]:
        found = tcav.effect(["fresh rude"], concept, "negative")
        np.testing.assert_allclose(found, [[0, np.tanh(-weight)]], atol=0.06)


def test_shapley_weights_solve_the_glove_game():
    # One left glove and two right ones: a pair is worth 1.
    values = [left and (one or other) for left, one, other in conceptshap.subsets(3)]
    np.testing.assert_allclose(conceptshap.shapley_weights(3) @ values, [2 / 3, 1 / 6, 1 / 6])


def test_conceptshap_credits_the_concept_that_decides_the_class(world, monkeypatch):
    shap = baseline_class("conceptshap")(world.linear_training_data(monkeypatch))
    food, service = shap.shapley_values(["fresh table", "lunch table"])[..., 1]
    assert food[0] > 2 and food[1] < -2 and service.abs().max() < 0.25 * food.abs().min()
    assert shap.effect(["fresh table"], "food", "unknown")[0, 1] > 0.35


def test_a_reversed_gradient():
    x = torch.tensor([2.0], requires_grad=True)
    y = causalm.reverse_gradient(x, 0.1)
    (3 * y).backward()
    assert (y.item(), x.grad.item()) == pytest.approx((2, -0.3))


def test_causalm_reads_texts_together_as_transformers_does_one_by_one(tmp_path):
    folder = str(tiny.save_classifier(tmp_path, "gpt2", depth=1, spread=0.1))
    model = causalm.AdversarialLanguageModel(folder, 6).eval()
    texts = ["fresh " * (1 + 7 * n % 11) + "soup" for n in range(20)]
    means, total, count = [], 0, 0
    for text in texts:
        one = model.tokenizer(text, return_tensors="pt", return_special_tokens_mask=True)
        labels = one["input_ids"].where(one["special_tokens_mask"] == 0, -100)
        result = model.network.model(one["input_ids"], labels=labels, output_hidden_states=True)
        means.append(result.hidden_states[-1].mean(1))
        guessed = (labels[0, 1:] >= 0).sum()
        total, count = total + guessed * result.loss, count + guessed
    torch.testing.assert_close(model.read(texts, learn=True), (torch.cat(means), total / count))
    features = model.features(texts, BlackBoxCache(tiny.black_box(), 0))
    np.testing.assert_allclose(features, torch.cat(means).detach(), atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_causalm_has_the_masked_loss_of_transformers(tmp_path, family):
    folder = str(tiny.save_classifier(tmp_path, family, depth=1, spread=0.1))
    model, text, given = (
        causalm.AdversarialLanguageModel(folder, 6).eval(),
        "fresh bland rude table " * 6,
        [],
    )
    words = model.network.model.get_input_embeddings()
    with seeded(0), words.register_forward_pre_hook(lambda _, inputs: given.extend(inputs)):
        found = model.read([text], learn=True)[1]
    whole = model.tokenizer(text, return_tensors="pt")["input_ids"]
    labels = whole.where(given[0] != whole, -100)
    assert 0 < (labels >= 0).sum() < 12
    torch.testing.assert_close(found, model.network.model(given[0], labels=labels).loss)


def test_causalm_trains_as_its_settings_say(world, tmp_path, monkeypatch):
    models = []
    monkeypatch.setattr(causalm, "train_part", lambda model, *_: models.append(model.network))
    folder = str(tiny.save_classifier(tmp_path, "bert", depth=2))
    causalm.CausaLM(replace(world.training_data("none", frozen=1, dropout=0.3), pretrained=folder))
    blocks = models[0].blocks()
    assert [block.output.dense.weight.requires_grad for block in blocks] == [False, True]
    assert blocks[1].output.dropout.p == 0.3
    assert baseline_settings(Shape("bert", 12, 768), "causalm", "book").frozen == 0


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_causalm_hides_the_concept_and_with_no_adversary_finds_nothing(world, tmp_path, family):
    folder = str(tiny.save_classifier(tmp_path, family, depth=1, spread=0.1))
    idle, working = (
        baseline_class("causalm")(
            replace(
                world.training_data(
                    "none", adversary_weight=weight, learning_rate=1e-3, new_learning_rate=0.2
                ),
                pretrained=folder,
            )
        )
        for weight in (0.0, 1.0)
    )
    # Service has the same control as the untreated model, so nothing else tells the two apart.
    texts = ["fresh table", "bland rude"]
    np.testing.assert_allclose(idle.effect(texts, "service", "unknown"), 0, atol=1e-3)
    assert np.abs(working.effect(texts, "service", "unknown")).max() > 1e-3
    found, hidden = (sum(one.notes["adversary_loss"].values()) for one in (idle, working))
    assert hidden > 1.2 * found


def test_causalm_falls_back_on_the_base_rate_without_the_concept_that_decides_the_class(
    world, tiny_backbone, monkeypatch
):
    """Training is replaced by its ideal end: all of the adversary's concept is gone."""

    def forget(model, task, *_):
        torch.nn.init.zeros_(model.adversary.weight)
        task.loss(np.arange(9)).backward()
        kept, pull = np.ones(2), model.adversary.bias.grad
        if pull is not None:
            kept[int(pull.argmin()) // 3] = 0  # each concept has three values
        spread = np.eye(2, model.adversary.in_features)
        model.features = lambda texts, _: ((world.signs(texts) == 1) * kept) @ spread

    monkeypatch.setattr(causalm, "train_part", forget)
    training_data = world.training_data("none")
    plenty = pd.concat([training_data.texts] * 2000)  # which outweighs the head's penalty
    baseline = causalm.CausaLM(replace(training_data, texts=plenty, pretrained=tiny_backbone))
    texts = ["fresh table", "bland rude"]  # of classes 1 and 0, where a third of all are 1
    found = baseline.effect(texts, "food", "unknown")
    np.testing.assert_allclose(found, [[2 / 3, -2 / 3], [-1 / 3, 1 / 3]], atol=0.03)
    np.testing.assert_allclose(baseline.effect(texts, "service", "unknown"), 0, atol=0.01)
