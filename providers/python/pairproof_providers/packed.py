"""The route for most architectures: all records' tokens in one row, and each shared prefix once."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from . import plain, precision
from .attention import Attention
from .blocks import stacks
from .budget import Budget
from .hardware import Download, input_device, upload
from .protocol import Report
from .reading import Predictions, Span
from .schedule import Schedule, Sequence
from .snapshot import not_finite
from .text import Codec, Encoded

#: The layers whose tokens meet only through Transformers' attention interface.
LAYER_TYPES = {"full_attention", "sliding_attention", "attention"}


def can_run(model: Any) -> bool:
    """Whether a model's tokens meet only in attention that can be replaced."""
    config = model.config.get_text_config()
    kinds = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None)
    # A quantizer may have put an attention of its own there, which must stay.
    is_usual = config._attn_implementation in ("sdpa", "eager")
    # Llama 4 takes a token's place in the row for its position, which shows only in long rows.
    counts_places = getattr(config, "attn_temperature_tuning", False)
    is_candidate = is_usual and not counts_places and set(kinds or ()) <= LAYER_TYPES
    try:
        return is_candidate and not plain.is_solitary(model) and agrees_with_plain(model)
    except torch.OutOfMemoryError:
        raise
    except Exception:  # An architecture that does more with its mask or cache fails in many ways.
        return False


def agrees_with_plain(model: Any) -> bool:
    """Tries records that lie side by side, borrow from each other, and are cut between passes."""
    words = np.random.default_rng(0).integers(3, 64, 40).tolist()
    tokens = [(words[:4], words[4:13]), (words[:2], words[13:22]), (words[22:24], words[24:])]
    records = [Encoded(str(at), "", False, *it) for at, it in enumerate(tokens)]

    def rows(passes: Iterator[Predictions]) -> Any:
        found: dict[tuple[str, int], Any] = {}
        for spans, logits in passes:
            places = [(it.record.id, at) for it in spans for at in range(it.start, it.stop)]
            found |= zip(places, logits.float().log_softmax(-1), strict=False)
        return torch.stack([found[place] for place in sorted(found)]).clamp(min=-100)

    budget = Budget(rows=3, scored=5, pairs_per_call=0)
    ours = rows(predictions(model, budget, records))
    theirs = rows(plain.predictions(model, replace(budget, rows=1), records))
    errors = (ours - theirs).std(-1) / (theirs - theirs.mean(0)).std(-1)
    # Rounding can send a token to another expert, so a few rows may differ.
    return bool(errors.quantile(0.75) <= (1e-3 if precision.is_f32(model) else 0.1))


def predictions(model: Any, budget: Budget, records: list[Encoded]) -> Iterator[Predictions]:
    """The logits at every position of each target."""
    schedule = Schedule(records, 0, budget)
    attention = Attention(model, len(schedule.slots.users))
    while sequences := schedule.next_pass():
        spans, counts = [], []
        for it in sequences:
            first = len(it.record.prompt) - 1
            counts.append(max(it.stop - max(it.start, first), 0))
            if counts[-1]:
                spans.append(Span(it.record, it.stop - first - counts[-1], it.stop - first))
        yield spans, forward(model, attention, sequences, counts, budget)
        schedule.finish([it for it in sequences if it.is_fed])


def generations(
    model: Any, codec: Codec, budget: Budget, records: list[Encoded], report: Report
) -> Iterator[list[tuple[Encoded, Any]]]:
    """Records with their answers, as they finish. Others start in their places at once."""
    prompts = [replace(record, target=[]) for record in records]
    schedule = Schedule(prompts, codec.job["mode"]["max_tokens"], budget)
    attention = Attention(model, len(schedule.slots.users))
    answers = {record.id: codec.answer(record) for record in records}
    while sequences := schedule.next_pass():
        logits = forward(model, attention, sequences, [int(it.is_fed) for it in sequences], budget)
        highest, tokens = logits.max(-1)
        found = (it.tolist() for it in Download([tokens, highest.isfinite()]).arrays())
        ended = []
        fed = [it for it in sequences if it.is_fed]
        for at, (it, likeliest, is_finite) in enumerate(zip(fed, *found, strict=True)):
            if not is_finite:
                raise not_finite(it.record.id)
            answer = answers[it.record.id]
            sampler = answer.sampler
            token = sampler.draw(logits[at], len(answer.tokens)) if sampler else likeliest
            it.tokens.append(token)
            if answer.push(token):
                ended.append(it)
        schedule.finish(ended)
        report([])
        if ended:
            yield [(it.record, answers.pop(it.record.id)) for it in ended]


def forward(
    model: Any, attention: Attention, sequences: list[Sequence], counts: list[int], budget: Budget
) -> Any:
    """Runs one pass. Returns the logits of each sequence's last `counts` tokens in it."""
    tokens: list[int] = []
    positions: list[int] = []
    wanted: list[int] = []
    for it, count in zip(sequences, counts, strict=True):
        tokens += it.tokens[it.start : it.stop]
        positions += range(it.start, it.stop)
        wanted += range(len(tokens) - count, len(tokens))
    inputs = upload(np.array([tokens, positions, [1] * len(tokens)]), input_device(model))
    slots = np.concatenate([it.slots[it.start : it.stop] for it in sequences])
    kept = np.array(wanted or [0])

    def keep(_: Any, arguments: Any) -> Any:
        # Unlike `logits_to_keep`, this works where the head is on another GPU than the input.
        return arguments[0].index_select(1, upload(kept, arguments[0].device))

    head = model.get_output_embeddings()
    with attention.over(slots, stacks(sequences, budget)), head.register_forward_pre_hook(keep):
        logits = model(
            input_ids=inputs[0:1],
            position_ids=inputs[1:2],
            # Without a mask, Transformers would look for packed sequences in the positions.
            attention_mask=inputs[2:3],
            use_cache=False,
        ).logits
    if not attention.calls or logits.shape[1] != len(kept):
        raise RuntimeError("the model passes over its attention interface or its head")
    return logits[0, : len(wanted)]
