"""Writes GGUF files: SmolLM2 in several precisions, and tiny models on SentencePiece."""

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


def tiny(name: str, architecture: str, sizes: dict[str, int], tensors: dict[str, Any]) -> None:
    """Writes `NAME.gguf`, whose tokens are letters and a few with a space.

    A tensor that is given as a shape is random.
    """
    letters = [chr(code) for code in range(33, 127)]
    pieces = ["▁", *letters, *(f"▁{letter}" for letter in letters)]
    vocabulary = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    writer = gguf.GGUFWriter(f"{name}.gguf", architecture)
    for key, value in {"embedding_length": 32, "block_count": 1, **sizes}.items():
        writer.add_uint32(f"{architecture}.{key}", value)
    if architecture == "phi3":
        # As in Gemma 3n's files.
        writer.add_array("phi3.activation_sparsity_scale", [1.6, -np.inf])
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(vocabulary)
    writer.add_token_scores([0.0] * len(vocabulary))
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * len(pieces))
    random = np.random.default_rng(0)
    for key, given in {
        "token_embd.weight": (len(vocabulary), 32),
        "output.weight": (len(vocabulary), 32),
        "output_norm.weight": (32,),
        "blk.0.attn_norm.weight": (32,),
        **tensors,
    }.items():
        values = random.normal(0, 0.5, given) if isinstance(given, tuple) else np.array(given)
        values = -np.abs(values) if key.endswith("ssm_a") else values
        writer.add_tensor(key, values.astype(np.float32))
    finish(writer)


def recurrent() -> None:
    sizes = {
        "context_length": 512,
        "feed_forward_length": 0,
        "attention.head_count": 0,
        "ssm.conv_kernel": 4,
        "ssm.inner_size": 64,
        "ssm.state_size": 16,
        "ssm.time_step_rank": 2,
    }
    tensors = {
        "blk.0.ssm_in.weight": (128, 32),
        "blk.0.ssm_conv1d.weight": (64, 4),
        "blk.0.ssm_conv1d.bias": (64,),
        "blk.0.ssm_x.weight": (34, 64),
        "blk.0.ssm_dt.weight": (64, 2),
        "blk.0.ssm_dt.bias": (64,),
        "blk.0.ssm_a": (64, 16),
        "blk.0.ssm_d": (64,),
        "blk.0.ssm_out.weight": (32, 64),
    }
    tiny("mamba", "mamba", sizes, tensors)


def longrope(name: str, long_factor: float) -> None:
    """The long factors are for more than 64 tokens."""
    sizes = {
        "context_length": 2048,
        "feed_forward_length": 32,
        "attention.head_count": 2,
        "rope.scaling.original_context_length": 64,
    }
    tensors = {
        "blk.0.attn_qkv.weight": (96, 32),
        "blk.0.attn_output.weight": (32, 32),
        "blk.0.ffn_norm.weight": (32,),
        "blk.0.ffn_up.weight": (64, 32),
        "blk.0.ffn_down.weight": (32, 32),
        "rope_factors_short.weight": [1.0] * 8,
        "rope_factors_long.weight": [long_factor] * 8,
    }
    tiny(name, "phi3", sizes, tensors)


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        convert(locate(sys.argv[1]), wanted)
    recurrent()
    longrope("unscaled", 1.0)
    longrope("longrope", 8.0)
