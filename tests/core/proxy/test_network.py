import pytest
import tiny
import torch
from torch import nn

from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.networks.lstm import AttentionLSTM, PooledBiLSTM
from cpm_core.proxy.networks.packed import Packed


def black_box_logits(black_box, texts):
    """By the library's own forward pass."""
    encoded = black_box.tokenizer(texts, padding=True, return_tensors="pt")
    return black_box.network.model(
        input_ids=encoded["input_ids"], attention_mask=encoded["attention_mask"]
    ).logits.detach()


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_packed_blocks_give_the_library_s_own_logits(family):
    black_box = tiny.black_box(family)
    expected = black_box_logits(black_box, tiny.MIXED)
    assert expected.std(0).min() > 1e-3
    for depth in range(black_box.network.depth):
        torch.testing.assert_close(
            BlackBoxCache(black_box, depth).logits(tiny.MIXED), expected, atol=2e-5, rtol=0
        )


def test_the_lstm_equals_torch_s_bidirectional_one_on_unpadded_texts():
    torch.manual_seed(0)
    reader, both = PooledBiLSTM(6).eval(), nn.LSTM(6, 6, bidirectional=True)
    reverse = {f"{name}_reverse": weight for name, weight in reader.backwards.state_dict().items()}
    both.load_state_dict(reader.forwards.state_dict() | reverse)
    texts = [torch.randn(2, 6), torch.randn(9, 6)]
    batch = Packed.join(texts)
    for text, pooled in zip(texts, reader(batch.padded(batch.rows), batch.mask), strict=True):
        states = both(reader.norm(text))[0].unflatten(1, (2, 6)).sum(1)
        torch.testing.assert_close(
            pooled, reader.attention(states.tanh()).softmax(0)[:, 0] @ states
        )


def test_word_vectors_keep_their_geometry_when_reduced():
    torch.manual_seed(0)
    vectors = torch.randn(50, 20) @ torch.randn(20, 384)
    reduced = AttentionLSTM.with_word_vectors(vectors).embeddings.weight
    assert reduced.shape == (50, 300)
    torch.testing.assert_close(torch.pdist(reduced), torch.pdist(vectors), rtol=1e-3, atol=0)


def test_an_edit_overwrites_or_appends_and_leaves_the_original():
    states = Packed.join([torch.tensor([[1.0], [2.0]]), torch.tensor([[3.0]])])
    edited = states.with_edits(
        torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]), torch.tensor([[7.0], [8.0], [9.0]])
    )
    assert [one[:, 0].tolist() for one in edited.split()] == [
        [1, 2],
        [3],
        [7, 2],
        [1, 2, 8],
        [3, 9],
    ]


def test_the_cache_stays_under_its_cap_and_changes_no_answer():
    black_box, texts = tiny.black_box(), list(tiny.corpus().dev["text"])
    roomy, capped = BlackBoxCache(black_box, 2), BlackBoxCache(black_box, 2, cap=100_000)
    torch.testing.assert_close(capped.logits(texts), roomy.logits(texts))
    assert 0 < capped.bytes <= 100_000 < roomy.bytes
    torch.testing.assert_close(
        *(cache.states(texts, black_box.network).rows for cache in (capped, roomy))
    )
