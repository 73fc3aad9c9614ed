"""Texts that are longer than a model can read."""

from cpm_core.errors import InputError
from cpm_explain.models.text.tokens import TokenLimit
from cpm_explain.text.inputs import TextInputs


def within_limit(inputs: TextInputs, limit: TokenLimit, long: str) -> TextInputs:
    """Refuse, leave out or keep the long texts, as --long says."""
    lengths = {text: limit.length(text) for text in inputs.texts}
    too_long = [text for text, length in lengths.items() if length > limit.most]
    past_the_limit = f"{len(too_long):,} text(s) are past the limit of {limit.most} tokens"
    if too_long and long == "refuse":
        raise InputError(
            f"{len(too_long):,} text(s) are longer than this model's limit of {limit.most} tokens, "
            f"such as that on line {inputs.lines[too_long[0]]}, which has "
            f"{lengths[too_long[0]]:,}. Add --long truncate if the model is used on cut texts, or "
            "--long skip to leave them out."
        )
    if too_long and long == "skip":
        inputs = inputs.without(too_long).with_notes(f"{past_the_limit}, and were left out.")
    if too_long and long == "truncate":
        if not limit.tokenizer.is_fast:
            raise InputError("This tokenizer cannot say where to cut a text. Use --long skip.")
        inputs = inputs.with_notes(
            f"{past_the_limit}, and the model read them truncated. An edit to the part that was "
            "cut off has no effect."
        )
    markers = limit.tokenizer.num_special_tokens_to_add()
    if empty := [text for text, length in lengths.items() if length <= markers]:
        note = f"{len(empty):,} text(s) have no token, and were left out."
        inputs = inputs.without(empty).with_notes(note)
    return inputs
