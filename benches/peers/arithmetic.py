"""The operations that scoring these records cannot do without, and PyTorch's best f32 GEMM rate.

Usage: arithmetic MODEL RECORDS. Only matrix products count, and a shared prefix counts once.
"""

import json
import sys
import timeit
from functools import partial
from itertools import takewhile
from operator import eq
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers_scores import locate


def operations(folder: Path, records: Path) -> float:
    config = json.loads((folder / "config.json").read_text())
    hidden, layers = config["hidden_size"], config["num_hidden_layers"]
    keys = hidden * config["num_key_value_heads"] // config["num_attention_heads"]
    cached, rest = 2 * hidden * keys, hidden * (2 * hidden + 3 * config["intermediate_size"])
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    texts = [json.loads(line) for line in records.read_text().splitlines()]
    encoded = [[tokenizer.encode(it[key]).ids for key in ("prompt", "expected")] for it in texts]
    total, previous = 0, list[int]()
    for prompt, target in sorted(encoded):
        common = takewhile(bool, map(eq, prompt[:-1], previous))
        shared, previous = sum(common), prompt
        for position in range(shared, len(prompt) + len(target) - 1):
            predicts = position >= len(prompt) - 1
            total += layers * cached + predicts * hidden * config["vocab_size"]
            total += (layers - 1 + predicts) * (rest + 2 * hidden * (position + 1))
    return 2.0 * total


def peak() -> float:
    def rate(size: int) -> float:
        left, right, out = torch.rand(3, size, size)
        # On AMD's processors, PyTorch's default runs at less than half of oneDNN's rate.
        products = [
            partial(torch.mm, left, right, out=out),
            partial(torch.nn.functional.linear, left.to_mkldnn(), right.to_mkldnn()),
        ]
        return 2 * size**3 / min(min(timeit.repeat(it, number=1, repeat=4)) for it in products)

    # On a shared machine, a neighbour can take a core for seconds at a time.
    return max(map(rate, [1024, 2048, 3072] * 3))


if __name__ == "__main__":
    needed = operations(locate(f"hf://{sys.argv[1]}"), Path(sys.argv[2]))
    print(json.dumps({"operations": needed, "peak": peak()}))
