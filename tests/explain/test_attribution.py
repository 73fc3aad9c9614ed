import numpy as np
import pytest
import tiny
import torch

from cpm_explain.attribution import integrated_gradients

TEXT = "The waiter was rude and the pasta was fresh"
QUARTERS = torch.arange(16) // 4 == torch.arange(4)[:, None]


def attribute(black_box, through=None, steps=50):
    return integrated_gradients(black_box, black_box.network, TEXT, [3, 4], through, steps)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_scores_add_up_to_the_change_and_slices_of_the_last_site_to_the_scores(family):
    black_box = tiny.black_box(family, spread=0.1, depth=2)
    whole = attribute(black_box, steps=200)
    assert abs(whole.gap) < 0.02 * np.abs(whole.scores).sum()
    parts = [
        attribute(black_box, (black_box.network.depth, owned), 200).scores for owned in QUARTERS
    ]
    np.testing.assert_allclose(sum(parts), whole.scores, atol=1e-5)


def test_the_total_is_measured_from_padding_between_the_markers():
    black_box = tiny.black_box()
    ids = black_box.tokenizer([TEXT], return_tensors="pt")["input_ids"]
    blank = ids.clone()
    blank[0, 1:-1] = 0
    logits = (
        black_box.network.model(torch.cat([ids, blank]), torch.ones(2, ids.shape[1]))
        .logits[:, 3:]
        .sum(-1)
    )
    assert attribute(black_box).total == pytest.approx((logits[0] - logits[1]).item(), abs=1e-4)


def test_too_few_steps_show_in_the_gap():
    black_box = tiny.black_box()
    assert abs(attribute(black_box, steps=2).gap) > 10 * abs(attribute(black_box, steps=100).gap)


def test_nothing_flows_through_a_slice_that_the_head_does_not_read():
    black_box = tiny.black_box(depth=2)
    black_box.network.model.bert.pooler.dense.weight.data[:, :4] = 0
    unread, read = (np.abs(attribute(black_box, (2, owned)).scores).max() for owned in QUARTERS[:2])
    assert unread == 0 < read
