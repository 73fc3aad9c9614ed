"""The real backbones, which `make test-slow` downloads (about 1.8 GB)."""

import numpy as np
import pytest
import tiny
import torch

from cpm_book.datasets.corpus import STARS
from cpm_core import CausalProxy
from cpm_core.proxy.loading import new_black_box

pytestmark = pytest.mark.slow
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.mark.parametrize(
    ("backbone", "site", "width"),
    [
        ("minilm", 4, 96),
        ("bert", 10, 192),
        ("roberta", 8, 192),
        ("gpt2", 12, 192),
        ("lstm", 1, 64),
        (SST2, 4, 192),
    ],
)
def test_a_backbone_trains_at_its_site_and_survives_saving(backbone, site, width, tmp_path):
    black_box = backbone if backbone == SST2 else new_black_box(backbone, STARS, 0)
    pairs = tiny.training_set(12)[0].drop_duplicates("concept")
    proxy = CausalProxy(black_box, settings={"max_steps": 1}).fit(pairs, dev=pairs.head(1))
    assert (proxy.fitted_.proxy.site, proxy.fitted_.proxy.slice_width) == (site, width)

    model, words = proxy.fitted_.black_box.network.model, proxy.fitted_.black_box.tokenizer
    with torch.no_grad():
        alone = [
            model(**words([text], return_tensors="pt")).logits.softmax(-1) for text in tiny.MIXED
        ]
    np.testing.assert_allclose(proxy.black_box_proba(tiny.MIXED), torch.cat(alone), atol=1e-4)
    together = proxy.what_if(tiny.MIXED)
    proxy.save(tmp_path)
    np.testing.assert_allclose(
        CausalProxy.load(tmp_path).what_if(tiny.SHORT), together.loc[1], atol=1e-4
    )
