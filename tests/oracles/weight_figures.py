"""Writes pairs of weight files into the working folder, and prints NumPy's figures for them.

The output maps "BASELINE SUBJECT" to each tensor's figures, under the names that `diagnose` uses.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from safetensors.torch import save_file

Type = gguf.GGMLQuantizationType
Arrays = dict[str, Any]
random = np.random.default_rng(1)


def figures(old: Any, new: Any) -> dict[str, Any]:
    non_finite = [int((~np.isfinite(side)).sum()) for side in (old, new)]
    old, new = (np.where(np.isfinite(side), side, 0).astype(np.float64) for side in (old, new))
    matrices = [side.reshape(-1, side.shape[-1] if side.ndim > 1 else 1) for side in (old, new)]
    norms = [np.sqrt(np.linalg.eigvalsh(matrix.T @ matrix)[-1]) for matrix in matrices]
    return {
        "relative_error": np.linalg.norm(new - old) / np.linalg.norm(old),
        "cosine": (old * new).sum() / np.linalg.norm(old) / np.linalg.norm(new),
        "spectral_norm_ratio": norms[1] / norms[0],
        "max_error": np.abs(new - old).max(),
        "outliers": [int((np.abs(it - it.mean()) > 6 * it.std()).sum()) for it in (old, new)],
        "non_finite": non_finite,
    }


def weights(*shape: int) -> Any:
    """Heavy tails, so that there are outliers."""
    return random.standard_t(4, shape).astype(np.float32) / 50


def save(path: str, arrays: Arrays, dtype: Any) -> Arrays:
    """Returns the values as they were stored."""
    tensors = {name: torch.from_numpy(array).to(dtype) for name, array in arrays.items()}
    Path(path).parent.mkdir(exist_ok=True)
    save_file(tensors, path)
    return {name: tensor.float().numpy() for name, tensor in tensors.items()}


def write_gguf(path: str, tensors: dict[str, tuple[Any, Any]]) -> Arrays:
    """Takes each tensor's stored form and type, and returns its values."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    for name, (stored, kind) in tensors.items():
        writer.add_tensor(name, stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return {name: gguf.dequantize(stored, kind) for name, (stored, kind) in tensors.items()}


def safetensors_pair() -> tuple[Arrays, Arrays]:
    # The last is too large to be kept in memory, so it is streamed.
    shapes = {"square": (300, 300), "cube": (3, 50, 70), "vector": (999,), "tall": (2**20 + 3, 33)}
    old = {name: weights(*shape) for name, shape in shapes.items()}
    old["flat"] = random.standard_normal((700, 500)).astype(np.float32)
    new = {name: array + weights(*array.shape) / 3 for name, array in old.items()}
    new["square"][[1, 2], [3, 4]] = [np.nan, np.inf]
    names = sorted(new)
    first = save("new/model-1.safetensors", {it: new[it] for it in names[:2]}, torch.float16)
    second = save("new/model-2.safetensors", {it: new[it] for it in names[2:]}, torch.bfloat16)
    return save("old.safetensors", old, torch.float32), first | second


def gguf_pair() -> tuple[Arrays, Arrays]:
    kinds = [Type.F16, Type.BF16, Type.Q8_0, Type.Q5_1, Type.Q5_0, Type.Q4_1, Type.Q4_0]
    old = {kind.name: weights(40, 512) for kind in kinds}
    new = {kind.name: (gguf.quantize(old[kind.name], kind), kind) for kind in kinds}
    for kind in [Type.Q2_K, Type.Q3_K, Type.Q4_K, Type.Q5_K, Type.Q6_K]:
        # The library only decodes these. Any bytes will do if no scale in them is NaN.
        size = gguf.GGML_QUANT_SIZES[kind][1]
        stored = random.integers(0, 256, (40, 2 * size), np.uint8)
        stored[:, 1::2] &= 0xBF
        old[kind.name], new[kind.name] = weights(40, 512), (stored, kind)
    as_f32 = {name: (array, Type.F32) for name, array in old.items()}
    return write_gguf("f32.gguf", as_f32), write_gguf("quantized.gguf", new)


def converted_pair() -> tuple[Arrays, Arrays]:
    """A model and its GGUF file, as Transformers reads that back."""
    from transformers.modeling_gguf_pytorch_utils import LlamaTensorProcessor

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    layer = {"self_attn.q_proj": 64, "self_attn.k_proj": 32, "self_attn.v_proj": 32}
    layer |= {"self_attn.o_proj": 64, "mlp.gate_proj": 96, "mlp.up_proj": 96, "mlp.down_proj": 8}
    rows = {f"model.layers.0.{part}": count for part, count in layer.items()}
    rows |= {"model.embed_tokens": 100, "lm_head": 100}
    old = {f"{name}.weight": weights(count, 64) for name, count in rows.items()}
    renamed = {name: names.get_name(name, try_suffixes=[".weight"]) for name in old}
    stored = {renamed[it]: (gguf.quantize(old[it], Type.Q8_0), Type.Q8_0) for it in old}
    values = write_gguf("converted.gguf", stored)
    reader = LlamaTensorProcessor({"num_attention_heads": 4, "num_key_value_heads": 2})
    new = {it: reader.process(values[renamed[it]], renamed[it]).weights for it in old}
    original = {it: reader.process(old[it], renamed[it]).weights.copy() for it in old}
    return save("original/model.safetensors", original, torch.float32), new


def main() -> None:
    pairs = {
        "old.safetensors new": safetensors_pair(),
        "f32.gguf quantized.gguf": gguf_pair(),
        "original converted.gguf": converted_pair(),
    }
    expected = {
        sides: {name: figures(old[name], new[name]) for name in old}
        for sides, (old, new) in pairs.items()
    }
    json.dump(expected, sys.stdout)


if __name__ == "__main__":
    main()
