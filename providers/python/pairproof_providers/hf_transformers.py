"""Causal language models in Transformers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
import transformers

from . import agreement, divergence
from .budget import BATCH_SIZE, Budget, within_memory
from .hardware import device_of
from .passes import batches, forward, is_solitary, likelihoods, outcome, takes
from .protocol import Failure, Json, Kept, Report, setting, within
from .snapshot import LOCAL, Snapshot, describe, generate
from .text import Codec, Encoded
from .weights import Weights

LOOKS_AHEAD = "it is not a causal language model: its attention looks ahead"


class Provider:
    """The provider `hf_transformers`."""

    def __init__(self) -> None:
        self.model, self.size = Kept(), Kept()

    def describe(self) -> Json:
        return describe("hf_transformers")

    def identify(self, artifact: Json) -> Json:
        snapshot, tokenizer = open_model(artifact)
        return snapshot.identity(tokenizer)

    def check(self, job: Json) -> Json:
        snapshot, codec, vocabulary = open_job(job)
        records, weights = codec.encode(), weights_of(snapshot, job)
        plan = weights.plan(codec, records, self.size.for_model(job, weights.rehearse))
        plan["settings"]["batch_size"] = setting(job, "batch_size", BATCH_SIZE)
        if turn_end := setting(job, "turn_end", None):
            plan["settings"]["turn_end"] = turn_end
        if chats := setting(job, "traits", None):
            plan["settings"]["traits"] = codec.traits(chats, records)
        if vocabulary:
            plan["settings"]["vocabulary"] = vocabulary
        if setting(job, "agreement", None):
            plan["settings"]["reads_answers"] = True
        return plan

    def score(self, job: Json, report: Report) -> None:
        snapshot, codec, vocabulary = open_job(job)
        role, known = setting(job, "divergence", None), vocabulary.get("size", 0)
        is_reading = setting(job, "agreement", None) == "read"
        if is_reading:
            records = [agreement.with_answer(record, codec) for record in job["records"]]
        elif role == "follow":
            records = [divergence.follow(record, codec, known) for record in job["records"]]
        else:
            records = codec.encode()

        def read(record: Encoded, logits: Any) -> Json:
            result = outcome(record, logits)
            if is_reading:
                result["output"] = agreement.read_tokens(record, logits, codec)
            elif role == "sketch":
                result["output"] = divergence.sketch(record, logits, known)
            elif role == "follow":
                result["output"] = divergence.divergences(record, logits, known, codec)
            return result

        model = self.model.for_model(job, lambda: weights_of(snapshot, job).load())

        def work(budget: Budget, records: list[Encoded], report: Report) -> None:
            check_causal(model)
            if job["mode"]["kind"] == "likelihood" or role == "follow" or is_reading:
                likelihoods(model, budget, records, read, report)
                return
            for answered, outcomes in generations(model, codec, budget, records, report):
                if role == "sketch":
                    likelihoods(model, budget, answered, read, report)
                else:
                    report(outcomes)

        budget = Budget.of(job, device_of(job))
        with torch.inference_mode():
            within_memory(
                replace(budget, rows=1) if is_solitary(model) else budget, records, work, report
            )


def weights_of(snapshot: Snapshot, job: Json) -> Weights:
    """A model that also takes images is given text alone."""
    is_plain = type(snapshot.config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    auto_class = (
        transformers.AutoModelForCausalLM if is_plain else transformers.AutoModelForImageTextToText
    )
    return Weights(snapshot, auto_class, device_of(job))


def open_model(artifact: Json) -> tuple[Snapshot, Any]:
    """A causal model's snapshot and tokenizer."""
    snapshot = Snapshot(artifact)
    config = snapshot.config
    # Transformers also loads encoders such as BERT as "causal", and they would see the target.
    sees_ahead = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )
    takes_images = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    is_known = takes_images or type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if sees_ahead or config.is_encoder_decoder or not is_known:
        raise Failure(
            f"config.json: `{config.model_type}` is not a causal language model",
            "it takes images: name their column with `--image-field`" if takes_images else None,
        )
    text = snapshot.text_config
    is_bidirectional = getattr(text, "use_bidirectional_attention", None) in (True, "all")
    if is_bidirectional or getattr(text, "is_causal", None) is False:
        raise Failure(LOOKS_AHEAD)
    with within("the tokenizer"):
        return snapshot, transformers.AutoTokenizer.from_pretrained(snapshot.folder, **LOCAL)


def open_job(job: Json) -> tuple[Snapshot, Codec, Json]:
    """The same for one job, with the vocabulary if the job is about a divergence."""
    snapshot, tokenizer = open_model(job["artifact"])
    is_chat = any(not isinstance(record["prompt"], str) for record in job["records"])
    codec, role = snapshot.codec(job, tokenizer, is_chat), setting(job, "divergence", None)
    return snapshot, codec, divergence.known_tokens(tokenizer, codec.vocabulary) if role else {}


def check_causal(model: Any) -> None:
    """Refuses a model in which a token changes what was predicted before it."""
    one, other = forward(model, [[1, 2, 3], [1, 2, 4]], 3, None)[:, :2].float().nan_to_num()
    if not torch.allclose(one, other, rtol=1e-3, atol=1e-3):
        raise Failure(LOOKS_AHEAD)


def generations(
    model: Any, codec: Codec, budget: Budget, records: list[Encoded], report: Report
) -> Iterator[tuple[list[Encoded], list[Json]]]:
    """Each batch's records with their greedy continuations as targets, and those as outcomes."""

    def length(record: Encoded) -> int:
        return len(record.prompt) + int(codec.job["mode"]["max_tokens"])

    # Padding comes first here, which only an architecture that is told positions can pass over.
    padded = takes(model, "position_ids")
    for batch in batches(records, length, budget.rows, budget.cached, padded):
        gaps = [[0] * (len(batch[0].prompt) - len(record.prompt)) for record in batch]
        inputs = {
            "input_ids": [gap + it.prompt for gap, it in zip(gaps, batch, strict=True)],
            "attention_mask": [
                gap + [1] * len(it.prompt) for gap, it in zip(gaps, batch, strict=True)
            ],
        }
        tensors = {key: torch.tensor(rows, device=model.device) for key, rows in inputs.items()}
        answers = [codec.answer(record) for record in batch]
        outcomes = generate(model, tensors, answers, report)
        yield (
            [replace(it, target=own.tokens) for it, own in zip(batch, answers, strict=True)],
            outcomes,
        )
