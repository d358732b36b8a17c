"""Forward passes of a causal model over known tokens, in batches."""

import copy
import inspect
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from .budget import CACHED_PER_SCORED, Budget
from .protocol import Json, Report
from .snapshot import not_finite
from .text import Encoded

#: A shorter prefix costs more to copy for each batch than to compute again.
WORTH_SHARING = 16
#: How many rows of logits are in f64 at once.
UPCAST_ROWS = 128

#: Makes a record's outcome, from logits that begin where its target does.
Read = Callable[[Encoded, Any], Json]


def is_solitary(model: Any) -> bool:
    """Whether its rotary positions depend on the other rows of a call, or on an earlier call."""
    if any(hasattr(module, "rope_deltas") for module in model.modules()):
        return True
    kinds = (str(getattr(module, "rope_type", "")) for module in model.modules())
    return any("longrope" in kind or "dynamic" in kind for kind in kinds)


def batches(
    records: list[Encoded], length: Callable[[Encoded], int], rows: int, tokens: int, padded: bool
) -> Iterator[list[Encoded]]:
    """Records of like length together, the longest first."""
    batch: list[Encoded] = []
    for record in sorted(records, key=lambda it: (-length(it), it.prompt, it.target)):
        if batch and (
            len(batch) >= min(rows, tokens // length(batch[0]))
            or not (padded or length(record) == length(batch[0]))
        ):
            yield batch
            batch = []
        batch.append(record)
    yield from filter(None, [batch])


def takes(model: Any, argument: str) -> bool:
    """Whether the architecture's forward pass has this argument."""
    return argument in inspect.signature(model.forward).parameters


def forward(model: Any, rows: list[list[int]], wanted: int, cache: Any) -> Any:
    """The logits of the last `wanted` positions. Padding comes last, so no token sees it."""
    width = max(map(len, rows))
    tokens = torch.tensor([row + [0] * (width - len(row)) for row in rows], device=model.device)
    options: Json = (
        {"use_cache": False} if cache is None else {"use_cache": True, "past_key_values": cache}
    )
    if takes(model, "logits_to_keep"):
        options["logits_to_keep"] = wanted
    return model(input_ids=tokens, **options).logits[:, -wanted:]


def cache_after(model: Any, rows: list[list[int]], cache: Any) -> Any:
    """The cache after these rows of equal length, if it is of a kind that can be copied."""
    if is_solitary(model) or not takes(model, "past_key_values"):
        return None
    options = {"logits_to_keep": 1} if takes(model, "logits_to_keep") else {}
    tokens = torch.tensor(rows, device=model.device)
    output = model(input_ids=tokens, use_cache=True, past_key_values=cache, **options)
    cache = getattr(output, "past_key_values", None)
    is_plain = type(cache) is DynamicCache and all(
        type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in cache.layers
    )
    return cache if is_plain else None


def repeated(cache: Any, times: int) -> Any:
    """A copy of one row's cache for each row of a batch."""
    cache = copy.deepcopy(cache)
    if cache is not None:
        cache.batch_repeat_interleave(times)
    return cache


def likelihoods(
    model: Any, budget: Budget, records: list[Encoded], read: Read, report: Report
) -> None:
    """Reports what is read from each target's logits. A shared prefix is computed once."""
    prefix = os.path.commonprefix([record.prompt[:-1] for record in records])
    is_shared = len(prefix) >= WORTH_SHARING and len(records) > 1
    prefix_cache = cache_after(model, [list(prefix)], None) if is_shared else None
    shared = 0 if prefix_cache is None else len(prefix)

    counts = Counter(tuple(record.prompt) for record in records)

    def is_choice(record: Encoded) -> bool:
        return counts[tuple(record.prompt)] > 1 and len(record.prompt) > shared + 1

    choices = list(filter(is_choice, records))
    if choices and cache_after(model, [[1, 2]], None) is not None:
        records = [record for record in records if not is_choice(record)]
        for questions in question_batches(budget, choices):
            prompts = [question[0].prompt[shared:-1] for question in questions]
            cache = cache_after(model, prompts, repeated(prefix_cache, len(questions)))
            report(score_choices(model, questions, cache, read))

    def fed(record: Encoded) -> list[int]:
        return (record.prompt + record.target)[shared:-1]

    def length(record: Encoded) -> int:
        # Each row has its own copy of the prefix's cache.
        return len(fed(record)) + shared // CACHED_PER_SCORED

    for batch in batches(records, length, budget.rows, budget.scored, padded=True):
        rows, cache = [fed(record) for record in batch], repeated(prefix_cache, len(batch))
        starts = [len(record.prompt) - shared - 1 for record in batch]
        logits = forward(model, rows, max(map(len, rows)) - min(starts), cache)
        report(
            [
                read(it, row[at - min(starts) :])
                for it, row, at in zip(batch, logits, starts, strict=True)
            ]
        )


def question_batches(budget: Budget, records: list[Encoded]) -> Iterator[list[list[Encoded]]]:
    """Batches of questions of one length, each as the records that have its prompt."""

    def fits(rows: list[Encoded]) -> bool:
        prompt, target = len(rows[0].prompt), max(len(row.target) for row in rows)
        most = min(budget.rows, budget.scored // target, budget.cached // (prompt + target))
        return len(rows) <= most and len(rows[-1].prompt) == prompt

    questions: list[list[Encoded]] = []
    for record in sorted(records, key=lambda it: (-len(it.prompt), it.prompt, it.target)):
        if (
            questions
            and questions[-1][0].prompt == record.prompt
            and fits([*questions[-1], record])
        ):
            questions[-1].append(record)
        else:
            questions.append([record])
    batch: list[list[Encoded]] = []
    for question in questions:
        if batch and not fits([row for rows in [*batch, question] for row in rows]):
            yield batch
            batch = []
        batch.append(question)
    yield batch


def score_choices(model: Any, questions: list[list[Encoded]], cache: Any, read: Read) -> list[Json]:
    """The outcomes of all choices, given a cache of each question but for its last token."""
    owners = [at for at, question in enumerate(questions) for _ in question]
    cache.reorder_cache(torch.tensor(owners, device=model.device))
    records = [record for question in questions for record in question]
    rows = [record.prompt[-1:] + record.target[:-1] for record in records]
    logits = forward(model, rows, max(map(len, rows)), cache)
    return [read(record, row) for record, row in zip(records, logits, strict=True)]


def outcome(record: Encoded, logits: Any) -> Json:
    """A record's likelihood, from logits that begin where its target does."""
    target = torch.tensor(record.target, device=logits.device)[:, None]
    pieces = zip(logits[: len(target)].split(UPCAST_ROWS), target.split(UPCAST_ROWS), strict=True)
    total = sum(rows.double().log_softmax(-1).gather(1, it).sum().item() for rows, it in pieces)
    if not math.isfinite(total):
        raise not_finite(record.id)
    return {"id": record.id, "logprob_sum": total, "token_count": len(record.target)}
