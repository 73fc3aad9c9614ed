import pytest
import tiny
from huggingface_hub import constants
from local_server import answering, serving
from transformers import AlbertConfig, AutoConfig

from cpm_book.models.backbones import backbone_revision
from cpm_core import InputError
from cpm_core.proxy.loading import load_tokenizer, new_black_box, open_black_box
from cpm_core.proxy.settings import Shape, proxy_settings
from cpm_explain.text.labels import Labeller


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "gpt2"])
def test_a_backbone_keeps_its_body_under_a_new_head(family, tmp_path):
    folder = str(tiny.save_classifier(tmp_path, family))
    body = tiny.classifier(family)[0].base_model.state_dict()
    black_box = new_black_box(folder, ["no", "yes"], seed=0)
    kept = black_box.network.model.base_model.state_dict()
    assert kept.keys() == body.keys() and all(kept[name].equal(body[name]) for name in body)
    assert black_box.predict_proba(tiny.MIXED).shape == (4, 2)


def test_another_architecture_is_refused_by_name(tmp_path):
    AlbertConfig().save_pretrained(tmp_path)
    for load in (open_black_box, lambda folder: new_black_box(str(folder), ["a", "b"], 0)):
        with pytest.raises(InputError, match="'albert' is not supported.*bert, distilbert"):
            load(tmp_path)


def test_a_model_that_is_no_trained_classifier_is_refused(tmp_path):
    model, words = tiny.classifier()
    model.base_model.save_pretrained(tmp_path / "headless")
    model.save_pretrained(tmp_path / "wordless")
    cases = [
        (tmp_path / "headless", "not a trained sequence classifier"),
        (tmp_path / "wordless", "tokenizer"),
        (tmp_path, "not a transformers model"),
        ((model.base_model, words), "no classification head"),
        (tiny.classifier(classes=["score"]), "two or more classes"),
        (model, "model, tokenizer"),
    ]
    for given, message in cases:
        with pytest.raises(InputError, match=message):
            open_black_box(given)


@pytest.fixture
def use_hub(tmp_path, monkeypatch):
    """A function that makes an address the hub's, for a machine with an empty cache."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("time.sleep", lambda _: None)

    def use(address):
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    return use


LOADERS = [open_black_box, lambda name: new_black_box(name, ["a", "b"], 0), Labeller]


@pytest.mark.parametrize(
    ("status", "code", "reason"),
    [
        (401, "RepoNotFound", "Repository Not Found.*Check its spelling"),
        (403, "GatedRepo", "gated repo.*hf auth login"),
        (404, "EntryNotFound", "Entry Not Found.*config.json"),
        (429, "", "429 Too Many Requests.*wait"),
        (503, "", "503 Service Unavailable"),
    ],
)
def test_the_hub_s_reason_for_refusing_is_passed_on(use_hub, status, code, reason):
    with answering(lambda path: (status, {"X-Error-Code": code}, b"")) as address:
        use_hub(address)
        for load in LOADERS:
            with pytest.raises(InputError, match=reason):
                load("someone/some-model")


def test_with_no_network_it_stops_without_waiting(use_hub, tmp_path, monkeypatch):
    with serving(tmp_path) as closed:
        use_hub(closed)
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("It waited to try again."))
    for load in LOADERS:
        with pytest.raises(InputError, match="refused.*your connection"):
            load("someone/some-model")


def test_a_folder_s_revision_follows_its_weights(tmp_path):
    first = backbone_revision(str(tiny.save_classifier(tmp_path)))
    assert first != backbone_revision(str(tiny.save_classifier(tmp_path, spread=0.2)))


@pytest.mark.parametrize(("family", "site"), [("bert", 10), ("roberta", 8), ("gpt2", 12)])
def test_the_paper_profile_is_the_published_recipe(family, site):
    hi, given = (proxy_settings(Shape(family, 12, 768), method, "paper") for method in ("hi", "in"))
    assert (hi.site, hi.learning_rate, hi.batch_size, hi.check_every) == (site, 8e-5, 256, 10)
    assert (given.learning_rate, given.batch_size, given.check_every) == (5e-5, 128, 50)
    for one in (hi, given):
        assert (one.epochs, one.patience, one.frozen, one.dropout, one.temperature) == (
            30,
            20,
            0,
            0.1,
            2,
        )
        assert (one.warmup, one.weight_decay, one.clip, one.batch_by) == (0, 0, 0, "pair")
    assert proxy_settings(Shape(family, 12, 768), "hi", "book").site == site


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "deberta-v2", "t5"])
def test_a_model_without_its_tokenizer_files_is_refused(family, tmp_path):
    AutoConfig.for_model(family).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no tokenizer files"):
        load_tokenizer(str(tmp_path))
