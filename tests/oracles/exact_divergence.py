"""Rounds a model's weights, and prints the exact KL of each copy from PyTorch's full distributions.

Usage: exact_divergence MODEL RECORDS PRECISION..., which writes a folder named for each precision.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import gguf
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast
from transformers_scores import locate


def write_rounded(folder: Path, precision: str) -> None:
    shutil.copytree(folder, precision, ignore=shutil.ignore_patterns("*.safetensors"))
    tensors, kind = load_file(folder / "model.safetensors"), gguf.GGMLQuantizationType[precision]
    for name in (name for name in tensors if name.endswith("_proj.weight")):
        rounded = gguf.dequantize(gguf.quantize(tensors[name].float().numpy(), kind), kind)
        tensors[name] = torch.from_numpy(rounded)
    save_file(tensors, f"{precision}/model.safetensors", {"format": "pt"})


def main() -> None:
    folder, precisions = locate(sys.argv[1]), sys.argv[3:]
    tokenizer: Any = PreTrainedTokenizerFast.from_pretrained(folder)
    for precision in precisions:
        write_rounded(folder, precision)
    models: list[Any] = [
        AutoModelForCausalLM.from_pretrained(it, dtype=torch.float32)
        for it in [folder, *precisions]
    ]
    means: dict[str, list[float]] = {precision: [] for precision in precisions}
    for record in map(json.loads, Path(sys.argv[2]).read_text().splitlines()):
        prompt, target = (tokenizer.encode(record[key]) for key in ("prompt", "expected"))
        with torch.no_grad():
            logits = [model(torch.tensor([prompt + target])).logits[0] for model in models]
        own, *others = (it[len(prompt) - 1 : -1].double().log_softmax(-1) for it in logits)
        for precision, other in zip(precisions, others, strict=True):
            means[precision].append((own.exp() * (own - other)).sum(-1).mean().item())
    print(json.dumps({name: sum(each) / len(each) for name, each in means.items()}))


if __name__ == "__main__":
    main()
