"""TensorRT-LLM engines, through the library's `ModelRunnerCpp`."""

import hashlib
import importlib.metadata
import json
import re
from pathlib import Path

import torch

from .hardware import describe_device, device_of, gpus
from .protocol import Failure, Json, Kept, Report, setting, within
from .text import Codec, Encoded, Tokenizer

#: The first version that has no back end for engines.
TOO_NEW = (1, 3)
#: What the format fixes in every tokenizer contract.
CONTRACT = {
    "format_version": "invarlock/tensorrt-llm-tokenizer-contract-v1",
    "add_special_tokens": False,
    "skip_special_tokens": True,
    "clean_up_tokenization_spaces": False,
}


class Provider:
    """The provider `tensorrt_llm`."""

    def __init__(self) -> None:
        self.model = Kept()

    def describe(self) -> Json:
        installed = importlib.metadata.distribution("tensorrt_llm")
        if tuple(map(int, re.findall(r"\d+", installed.version)[:2])) >= TOO_NEW:
            raise Failure(
                f"TensorRT-LLM {installed.version} runs no engines: 1.2 is the last that does",
                "install the version that built the engine, or name the URL of `trtllm-serve`",
            )
        # A broken installation shows here, before anything is scored.
        importlib.import_module("tensorrt_llm.runtime")
        # The wheel's RECORD lists every file of the build with its digest.
        build = hashlib.sha256((installed.read_text("RECORD") or "").encode()).hexdigest()
        return {
            "name": "tensorrt_llm",
            "version": installed.version,
            "formats": ["tensorrt_llm_engine"],
            "generation_only": True,
            "backend": {
                "name": "TensorRT-LLM",
                "version": installed.version,
                "build_sha256": build,
            },
            "devices": gpus(),
        }

    def identify(self, artifact: Json) -> Json:
        engine = Engine(artifact)
        settings = {"architecture": engine.architecture, "context_length": engine.context_length}
        return {"tokenizer_sha256": engine.contract_sha256, "settings": settings}

    def check(self, job: Json) -> Json:
        engine = Engine(job["artifact"])
        device, (codec, records) = gpu_for(job), engine.encode(job)
        plan = codec.plan(records)
        plan["settings"] |= {"batch_size": engine.batch_size(job), "device": "cuda"}
        return plan | {"device": device}

    def score(self, job: Json, report: Report) -> None:
        gpu_for(job)
        engine = Engine(job["artifact"])
        (codec, records), size = engine.encode(job), engine.batch_size(job)
        with within("the engine"):
            runner = self.model.for_model(
                job,
                lambda: importlib.import_module("tensorrt_llm.runtime").ModelRunnerCpp.from_dir(
                    engine_dir=job["artifact"]["folder"], rank=0, max_beam_width=1
                ),
            )
        for start in range(0, len(records), size):
            batch = records[start : start + size]
            output = runner.generate(
                batch_input_ids=[torch.tensor(it.prompt, dtype=torch.int32) for it in batch],
                max_new_tokens=job["mode"]["max_tokens"],
                end_id=engine.eos,
                pad_id=engine.pad,
                top_k=1,
                num_beams=1,
                return_dict=True,
                output_sequence_lengths=True,
            )
            # Both have a dimension for beams. A row repeats its prompt, and omits its end token.
            rows, lengths = output["output_ids"].tolist(), output["sequence_lengths"].tolist()
            answers = [codec.answer(record) for record in batch]
            for record, answer, (row,), (length,) in zip(
                batch, answers, rows, lengths, strict=True
            ):
                if row[: len(record.prompt)] != record.prompt:
                    raise Failure(f"record `{record.id}`: the engine answered another prompt")
                for token in [*row[len(record.prompt) : length], engine.eos]:
                    answer.push(token)
            report([answer.outcome for answer in answers if answer.outcome])


def gpu_for(job: Json) -> Json:
    """The GPU, if it is of the compute capability that the job pins."""
    if device_of(job) != "cuda":
        raise Failure(
            "an engine runs only on a GPU",
            "pass `--device cuda`, or for a container `--runtime-device cuda`",
        )
    device = describe_device("cuda")
    found = device["compute_capability"]
    if (target := setting(job, "target_compute_capability", found)) != found:
        raise Failure(
            f"the engine is for compute capability {target}, but {device['name']} has {found}"
        )
    return device


class Engine:
    """What a bundle's configuration and its tokenizer contract say."""

    def __init__(self, artifact: Json) -> None:
        with within("config.json"):
            config = json.loads(Path(artifact["folder"], "config.json").read_bytes())
            model, build = config["pretrained_config"], config["build_config"]
            if (ranks := model["mapping"]["world_size"]) != 1:
                raise Failure(f"the engine spans {ranks} GPUs, and only engines for one are run")
            self.architecture, self.vocabulary = model.get("architecture"), model.get("vocab_size")
            self.context_length: int = build["max_seq_len"]
            self.longest_prompt: int = build["max_input_len"]
            self.largest_batch: int = build["max_batch_size"]
        if (path := artifact.get("support", {}).get("tokenizer_contract")) is None:
            raise Failure(
                "an engine has no tokenizer of its own", "name one with `--engine-tokenizer`"
            )
        with within("the tokenizer contract"):
            data = Path(path).read_bytes()
            contract = json.loads(data)
            if set(contract) != (
                keys := {*CONTRACT, "tokenizer_json", "eos_token_id", "pad_token_id"}
            ):
                raise Failure(f"its keys must be {', '.join(sorted(keys))}")
            for key, value in CONTRACT.items():
                if json.dumps(contract[key]) != json.dumps(value):
                    raise Failure(f"`{key}` must be {json.dumps(value)}")
            self.eos, self.pad = contract["eos_token_id"], contract["pad_token_id"]
            if not all(type(token) is int and token >= 0 for token in (self.eos, self.pad)):
                raise Failure("`eos_token_id` and `pad_token_id` must each be one token's number")
            definition = contract["tokenizer_json"]
            self.tokenizer = Tokenizer.of(
                definition if isinstance(definition, str) else json.dumps(definition)
            )
        self.contract_sha256 = hashlib.sha256(data).hexdigest()

    def batch_size(self, job: Json) -> int:
        """The job's batch size, within the engine's."""
        return int(min(setting(job, "batch_size", self.largest_batch), self.largest_batch))

    def encode(self, job: Json) -> tuple[Codec, list[Encoded]]:
        """The job in tokens. The contract adds no BOS, and has no chat template."""
        if job["mode"]["kind"] != "generation":
            raise Failure("the provider `tensorrt_llm` gives no likelihoods")
        codec = Codec(
            job, self.tokenizer, [], None, {self.eos}, self.context_length, self.vocabulary or 2**31
        )
        records = codec.encode()
        for record in records:
            if len(record.prompt) > self.longest_prompt:
                raise Failure(
                    f"record `{record.id}`: too long: the prompt has {len(record.prompt)} tokens, "
                    f"and the engine was built for {self.longest_prompt}"
                )
        return codec, records
