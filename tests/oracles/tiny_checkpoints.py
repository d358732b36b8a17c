"""Saves a tiny random checkpoint for each architecture and option, and prints their folders."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

SHAPE = {
    "vocab_size": 400,
    "hidden_size": 48,
    "intermediate_size": 72,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 5000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 256,
}
LINEAR = {"rope_type": "linear", "rope_theta": 500.0, "factor": 2.0}
SLIDING = {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1}
#: Low enough to change every score.
LOW_CAP = {"attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 4}
#: Only the long records take the long factors.
LONGROPE = {
    "original_max_position_embeddings": 512,
    "rope_parameters": {
        "rope_type": "longrope",
        "rope_theta": 10000.0,
        "short_factor": [1.0] * 6,
        "long_factor": [8.0] * 6,
    },
}
VARIANTS: dict[str, tuple[str, torch.dtype, dict[str, Any]]] = {
    "llama": ("llama", torch.float32, {"num_key_value_heads": 4}),
    "llama-tied": ("llama", torch.bfloat16, {"tie_word_embeddings": True, "rms_norm_eps": 0.01}),
    "llama-biases": ("llama", torch.float16, {"attention_bias": True, "mlp_bias": True}),
    "llama3-old-config": ("llama", torch.bfloat16, {"rope_parameters": LLAMA3}),
    "llama-linear": ("llama", torch.float32, {"rope_parameters": LINEAR, "head_dim": 20}),
    "mistral": ("mistral", torch.bfloat16, {"sliding_window": None, "num_key_value_heads": 1}),
    "mistral-sliding": ("mistral", torch.float16, {"sliding_window": 9}),
    "qwen2": ("qwen2", torch.bfloat16, {"tie_word_embeddings": True}),
    "qwen2-sliding": ("qwen2", torch.float32, SLIDING),
    "qwen3": ("qwen3", torch.bfloat16, {"head_dim": 32}),
    "qwen3-sliding": ("qwen3", torch.float32, {"head_dim": 16, "attention_bias": True, **SLIDING}),
}
#: The embedded provider has none of these.
OTHERS: dict[str, tuple[str, torch.dtype, dict[str, Any]]] = {
    "gpt2": ("gpt2", torch.float32, {}),
    "gemma2": ("gemma2", torch.bfloat16, {"head_dim": 16, "sliding_window": 9, **LOW_CAP}),
    "phi3": ("phi3", torch.float32, {"pad_token_id": 1, **LONGROPE}),
    "bloom": ("bloom", torch.float32, {}),
    "mamba": ("mamba", torch.float32, {"num_hidden_layers": 1, "state_size": 4}),
}
TEMPLATE = """{{ bos_token }}
{%- set seen = namespace(turns=0) %}
{% for message in messages[::-1] | reverse %}
    {% if message['role'].startswith('sys') %}{{ raise_exception('no system role') }}{% endif %}
    {% set seen.turns = seen.turns + 1 %}
{{ message.role.title() }} {{ seen.turns }}: {{ message.content.strip() + eos_token }}
{% endfor %}
{% if tools is iterable %}Tools!{% endif %}{%generation%}{{ messages | tojson }}{%endgeneration%}
{% if add_generation_prompt and not tools %}Assistant:{% endif %}
"""


def train_tokenizer(data: Path) -> Any:
    """A byte-level tokenizer that adds a BOS, as its chat template does too."""
    tokenizer: Any = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=SHAPE["vocab_size"],
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train([str(data)], trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )


def randomized(model: Any) -> Any:
    """The usual zero biases, unit norms and faint attention would hide a step that is left out."""
    for key, weight in model.named_parameters():
        torch.nn.init.normal_(weight, mean=float("norm" in key), std=0.2)
    return model


def random_model(architecture: str, **options: Any) -> Any:
    config = AutoConfig.for_model(architecture, **{**SHAPE, **options})
    return randomized(AutoModelForCausalLM.from_config(config))


def main() -> None:
    root, tokenizer = Path(sys.argv[1]), train_tokenizer(Path(sys.argv[2]))
    torch.manual_seed(0)
    for index, (variant, (architecture, dtype, options)) in enumerate((VARIANTS | OTHERS).items()):
        name = f"{'own' if variant in VARIANTS else 'other'}/{variant}"
        model = random_model(architecture, **options)
        model.to(dtype).save_pretrained(root / name, max_shard_size="40KB" if index % 2 else "1GB")
        tokenizer.save_pretrained(root / name)
        if name.endswith("old-config"):
            saved = json.loads((root / name / "config.json").read_text())
            saved["rope_scaling"] = saved.pop("rope_parameters")
            saved["rope_theta"] = saved["rope_scaling"].pop("rope_theta")
            (root / name / "config.json").write_text(json.dumps(saved))
        print(root / name)


if __name__ == "__main__":
    main()
