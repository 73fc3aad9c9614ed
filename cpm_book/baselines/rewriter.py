"""The rewriter: a small sequence-to-sequence model, fine-tuned on pairs to write the edit."""

import math

import numpy as np
import pandas as pd
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM

from cpm_book.baselines.catalogue import RewriterSettings
from cpm_book.models.fine_tuning import train_part
from cpm_core.errors import InputError
from cpm_core.progress import bar
from cpm_core.proxy.loading import load_pretrained, load_tokenizer
from cpm_core.proxy.networks import hardware
from cpm_core.proxy.settings import UNKNOWN
from cpm_core.proxy.training import Task, seeded
from cpm_explain.checkpoint import FileCheckpoint

MOST_TOKENS = 512
MOST_UNKNOWN_TOKENS = 0.02  # as a share. Above it, a rewrite would lose words of its text.
_LENGTH_JITTER = 8  # tokens, so that each epoch has other batches
_IGNORED = -100  # transformers' label for padding


def instructions(questions: pd.DataFrame) -> list[str]:
    """What the model reads, for each row of `text`, `concept` and `value`."""
    values = questions["value"].replace(UNKNOWN, "not mentioned")
    rows = zip(questions["concept"], values, questions["text"], strict=True)
    return [f"Rewrite so that the {concept} is {value}: {text}" for concept, value, text in rows]


class Rewriter:
    """It never sees a black box, so the same rewrites explain them all."""

    def __init__(self, source: str, settings: RewriterSettings, seed: int) -> None:
        hardware.limit_kernel_cache()
        self.source = source
        self.settings = settings
        self.seed = seed
        self.device = hardware.device()
        self.tokenizer = load_tokenizer(source)
        # On a GPU the default attention may be compiled again for each new length.
        model = load_pretrained(AutoModelForSeq2SeqLM, source, attn_implementation="eager")
        self.model = model.float().to(self.device)
        self.growth = 0  # the most tokens that a rewrite may add

    def check_lengths(self, questions: pd.DataFrame) -> None:
        """Refuse a text that `rewrite` would refuse, before the long work of training."""
        self._tokenize(instructions(questions))

    def fit(self, pairs: pd.DataFrame, checkpoint: FileCheckpoint | None = None) -> None:
        """Learn to write each pair's `counterfactual`."""
        inputs = self._tokenize(instructions(pairs))
        targets = self._tokenize(list(pairs["counterfactual"]))
        if np.mean(np.concatenate(targets) == self.tokenizer.unk_token_id) > MOST_UNKNOWN_TOKENS:
            raise InputError(
                f"{self.source} cannot spell these texts. Set CPM_EDITOR to a sequence-to-sequence "
                "model for their language."
            )
        input_lengths = np.array([len(ids) for ids in inputs])
        target_lengths = np.array([len(ids) for ids in targets])
        self.growth = max(0, int(np.quantile(target_lengths - input_lengths, 0.999)))
        size = self.settings.batch_size

        def batches(generator: np.random.Generator) -> list[np.ndarray]:
            """Pairs of like length, which need little padding."""
            lengths = np.maximum(input_lengths, target_lengths)
            order = np.argsort(lengths + generator.uniform(0, _LENGTH_JITTER, len(pairs)))
            found = np.split(order, range(size, len(order), size))
            return [found[number] for number in generator.permutation(len(found))]

        def loss(rows: np.ndarray) -> Tensor:
            wanted = self._batch([targets[row] for row in rows])
            labels = wanted["input_ids"].masked_fill(wanted["attention_mask"] == 0, _IGNORED)
            batch = self._batch([inputs[row] for row in rows])
            return self.model(**batch, labels=labels, use_cache=False).loss

        task = Task("Training the rewriter", math.ceil(len(pairs) / size), batches, loss)
        train_part(self.model, task, self.settings, self.seed, checkpoint)

    def rewrite(
        self, questions: pd.DataFrame, checkpoint: FileCheckpoint | None = None
    ) -> list[list[str]]:
        """For each row of `text`, `concept` and `value`, the rewrites that were sampled."""
        asked = instructions(questions)
        inputs = dict(zip(asked, self._tokenize(asked), strict=True))
        written: dict[str, list[str]] = (checkpoint and checkpoint.load()) or {}
        with bar("Rewriting", len(inputs), "text", len(written)) as progress:
            for number, some in enumerate(self._batches_to_rewrite(inputs)):
                if some[0] in written:
                    continue
                with seeded(self.seed * 1_000_003 + number):
                    sampled = self._sample([inputs[one] for one in some])
                written.update(zip(some, sampled, strict=True))
                if checkpoint:
                    checkpoint.offer(lambda: written)
                progress.update(len(some))
        if checkpoint:
            checkpoint.keep(written)
        return [written[one] for one in asked]

    def _batches_to_rewrite(self, inputs: dict[str, list[int]]) -> list[list[str]]:
        """Inputs of like length. Writing keeps less of each token than training, so more fit."""
        lengths = pd.Series({one: len(ids) for one, ids in inputs.items()})
        tokens = self.settings.rewrites * lengths.sort_values(kind="stable").cumsum()
        batch_of = tokens // (4 * hardware.batch_tokens(self.device))
        return [list(some.index) for _, some in tokens.groupby(batch_of)]

    def _sample(self, inputs: list[list[int]]) -> list[list[str]]:
        """A rewrite that does not end in time is left out."""
        count = self.settings.rewrites
        with hardware.autocast(self.device):
            written = self.model.generate(
                **self._batch(inputs),
                do_sample=True,
                temperature=self.settings.temperature,
                top_k=0,
                num_return_sequences=count,
                max_new_tokens=max(map(len, inputs)) + self.growth,
            ).cpu()
        texts = self.tokenizer.batch_decode(written, skip_special_tokens=True)
        has_ended = (written[:, 1:] == self.tokenizer.eos_token_id).any(1).tolist()
        by_input = np.arange(len(texts)).reshape(-1, count)
        return [[texts[row] for row in rows if has_ended[row]] for rows in by_input]

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        encoded = self.tokenizer(texts, verbose=False)["input_ids"]
        if max(map(len, encoded)) > MOST_TOKENS:
            raise InputError(f"The rewriter takes texts of up to {MOST_TOKENS} tokens.")
        return encoded

    def _batch(self, sequences: list[list[int]]) -> dict[str, Tensor]:
        padded = self.tokenizer.pad({"input_ids": sequences}, return_tensors="pt")
        return {name: hardware.send(values, self.device) for name, values in padded.items()}
