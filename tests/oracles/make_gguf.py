"""Writes GGUF files: SmolLM2 in several precisions, or a tiny recurrent model on SentencePiece."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors.torch import load_file
from transformers_scores import locate


def finish(writer: Any) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(folder: Path, precision: str) -> None:
    """Writes `PRECISION.gguf`. As in llama.cpp's own Q4_0, the embeddings keep 8 bits."""
    config, settings, tokenizer = (
        json.loads((folder / f"{name}.json").read_text())
        for name in ("config", "tokenizer_config", "tokenizer")
    )
    writer = gguf.GGUFWriter(f"{precision}.gguf", "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([3 if token in control else 1 for token in vocabulary])
    writer.add_token_merges([it if isinstance(it, str) else " ".join(it) for it in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if "chat_template" in settings:
        writer.add_chat_template(settings["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(folder / "model.safetensors").items():
        values = tensor.float().numpy()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring pairs, and Transformers the two halves of a head.
            halves = values.reshape(-1, 2, half_head, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        kind = "Q8_0" if "embed" in name and precision != "F32" else precision
        stored = gguf.GGMLQuantizationType["F32" if values.ndim == 1 else kind]
        renamed = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(renamed, gguf.quantize(values, stored), raw_dtype=stored)
    finish(writer)


def recurrent() -> None:
    """Writes `mamba.gguf`, with random weights, whose tokens are letters and a few with a space."""
    letters = [chr(code) for code in range(33, 127)]
    pieces = ["▁", *letters, *(f"▁{letter}" for letter in letters)]
    vocabulary = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    writer = gguf.GGUFWriter("mamba.gguf", "mamba")
    for key, value in {
        "context_length": 512,
        "embedding_length": 32,
        "block_count": 1,
        "feed_forward_length": 0,
        "attention.head_count": 0,
        "ssm.conv_kernel": 4,
        "ssm.inner_size": 64,
        "ssm.state_size": 16,
        "ssm.time_step_rank": 2,
    }.items():
        writer.add_uint32(f"mamba.{key}", value)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(vocabulary)
    writer.add_token_scores([0.0] * len(vocabulary))
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * len(pieces))
    random = np.random.default_rng(0)
    for name, shape in {
        "token_embd.weight": (len(vocabulary), 32),
        "output.weight": (len(vocabulary), 32),
        "output_norm.weight": (32,),
        "blk.0.attn_norm.weight": (32,),
        "blk.0.ssm_in.weight": (128, 32),
        "blk.0.ssm_conv1d.weight": (64, 4),
        "blk.0.ssm_conv1d.bias": (64,),
        "blk.0.ssm_x.weight": (34, 64),
        "blk.0.ssm_dt.weight": (64, 2),
        "blk.0.ssm_dt.bias": (64,),
        "blk.0.ssm_a": (64, 16),
        "blk.0.ssm_d": (64,),
        "blk.0.ssm_out.weight": (32, 64),
    }.items():
        values = random.normal(0, 0.5, shape).astype(np.float32)
        writer.add_tensor(name, -np.abs(values) if name.endswith("ssm_a") else values)
    finish(writer)


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        convert(locate(sys.argv[1]), wanted)
    recurrent()
