"""Saves random adapters for a model, and prints what PEFT makes of each once it has loaded it."""

import copy
import json
import sys
from pathlib import Path
from typing import Any

import peft
import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast
from transformers_scores import locate, score_with

#: The options of a LoRA that the embedded provider applies.
OPTIONS: dict[str, dict[str, Any]] = {
    "alpha": {"r": 4, "lora_alpha": 24, "target_modules": "all-linear"},
    "rslora": {"r": 16, "lora_alpha": 8, "use_rslora": True},
    "patterns": {
        "target_modules": ["k_proj", "o_proj", "up_proj"],
        "rank_pattern": {"k_proj": 2, "layers.1.mlp.up_proj": 5, r"^model.layers.2\d.*": 3},
        "alpha_pattern": {"o_proj": 40, "layers.[0-4].self_attn.o_proj": 1},
    },
    "layers": {"layers_to_transform": [0, 11], "exclude_modules": ["11.self_attn.v_proj"]},
    "saved-head": {"modules_to_save": ["lm_head", "norm"]},
    "saved-embedding": {
        "target_modules": r".*\.1\d?\.mlp\.\w+_proj",
        "modules_to_save": ["embed_tokens"],
    },
}


def save_adapter(base: Any, config: Any, folder: str, **options: Any) -> None:
    """A new adapter does nothing, so its weights are moved first."""
    model = peft.get_peft_model(copy.deepcopy(base), config)
    with torch.no_grad():
        for weight in filter(lambda it: it.requires_grad, model.parameters()):
            weight += 0.02 * torch.randn_like(weight)
    model.save_pretrained(folder, **options)


def score_adapter(base: Any, tokenizer: Any, folder: str, records: list[Any]) -> list[Any]:
    model = peft.PeftModel.from_pretrained(copy.deepcopy(base), folder)
    return score_with(model, tokenizer, records, chat=False, max_tokens=1)


def main() -> None:
    folder = locate(sys.argv[1])
    records = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    torch.manual_seed(0)
    scores = {}
    for name, options in OPTIONS.items():
        path = f"adapters/{name}"
        config = peft.LoraConfig(task_type="CAUSAL_LM", **options)
        save_adapter(base, config, path, save_embedding_layers=False)
        scores[path] = score_adapter(base, tokenizer, path, records)
    print(json.dumps(scores))


if __name__ == "__main__":
    main()
