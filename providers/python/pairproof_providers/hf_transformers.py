"""Causal language models in Transformers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
import transformers

from . import agreement, divergence
from .hardware import device_of
from .passes import (
    BATCH_SIZE,
    CACHED_TOKENS,
    batches,
    forward,
    is_solitary,
    likelihoods,
    outcome,
    takes,
)
from .protocol import Failure, Json, Kept, Report, setting, within
from .snapshot import LOCAL, Snapshot, describe, generate
from .text import Codec, Encoded


class Provider:
    """The provider `hf_transformers`."""

    def __init__(self) -> None:
        self.model = Kept()

    def describe(self) -> Json:
        return describe("hf_transformers")

    def identify(self, artifact: Json) -> Json:
        snapshot, tokenizer = open_model(artifact)
        return snapshot.identity(tokenizer)

    def check(self, job: Json) -> Json:
        snapshot, codec, vocabulary = open_job(job)
        plan = snapshot.plan(codec, codec.encode())
        plan["settings"]["batch_size"] = setting(job, "batch_size", BATCH_SIZE)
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

        model = self.model.for_job(
            job, lambda: snapshot.load(transformers.AutoModelForCausalLM, device_of(job))
        )
        with torch.inference_mode():
            check_causal(model)
            if is_solitary(model):
                job.setdefault("settings", {})["batch_size"] = 1
            if job["mode"]["kind"] == "likelihood" or role == "follow" or is_reading:
                likelihoods(model, job, records, read, report)
                return
            for answered, outcomes in generations(model, codec, records, report):
                if role == "sketch":
                    likelihoods(model, job, answered, read, report)
                else:
                    report(outcomes)


def open_model(artifact: Json) -> tuple[Snapshot, Any]:
    """A causal model's snapshot and tokenizer."""
    snapshot = Snapshot(artifact)
    config = snapshot.config
    # Transformers also loads encoders such as BERT as "causal", and they would see the target.
    sees_ahead = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )
    if (
        sees_ahead
        or config.is_encoder_decoder
        or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    ):
        takes_images = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        raise Failure(
            f"config.json: `{config.model_type}` is not a causal language model",
            "it takes images: name their column with `--image-field`" if takes_images else None,
        )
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
        raise Failure("it is not a causal language model: its attention looks ahead")


def generations(
    model: Any, codec: Codec, records: list[Encoded], report: Report
) -> Iterator[tuple[list[Encoded], list[Json]]]:
    """Each batch's records with their greedy continuations as targets, and those as outcomes."""

    def length(record: Encoded) -> int:
        return len(record.prompt) + int(codec.job["mode"]["max_tokens"])

    # Padding comes first here, which only an architecture that is told positions can pass over.
    for batch in batches(codec.job, records, length, CACHED_TOKENS, takes(model, "position_ids")):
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
