"""Saves tiny checkpoints that a loader easily gets wrong, and prints the scores that are right."""

import copy
import json
import sys
from pathlib import Path
from typing import Any

import peft
import torch
from peft_scores import save_adapter, score_adapter
from safetensors.torch import save_file
from tiny_checkpoints import SHAPE, random_model, randomized, train_tokenizer
from transformers import AutoConfig, AutoModelForImageTextToText
from transformers_scores import score_with

BLOCK = 8
#: The values of MXFP4's sixteen codes.
FP4 = [sign * size for sign in (1, -1) for size in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]
ADAPTERS = {
    "dora": peft.LoraConfig(use_dora=True, target_modules="all-linear"),
    "ia3": peft.IA3Config(),
    "on-head": peft.LoraConfig(target_modules=["q_proj", "lm_head", "embed_tokens"]),
    "pissa": peft.LoraConfig(init_lora_weights="pissa"),
}


def block_fp8(model: Any) -> dict[str, Any]:
    """The stored tensors. The model is left with exactly the values that they stand for."""
    stored = dict(model.state_dict())
    for name, weight in model.state_dict().items():
        if name.endswith("_proj.weight"):
            blocks = weight.unflatten(1, (-1, BLOCK)).unflatten(0, (-1, BLOCK))
            scales = blocks.abs().amax((1, 3), keepdim=True) / 448
            codes = (blocks / scales).to(torch.float8_e4m3fn)
            weight.copy_((codes.float() * scales).reshape(weight.shape))
            stored |= {name: codes.reshape(weight.shape), f"{name}_scale_inv": scales[:, 0, :, 0]}
    return stored


def mxfp4(model: Any) -> dict[str, Any]:
    """The same for gpt-oss's experts: 32 codes in 16 bytes, with one power of two."""
    stored = dict(model.state_dict())
    for name, weight in model.state_dict().items():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            experts, inputs, outputs = stored.pop(name).shape
            codes = torch.randint(16, (experts, outputs, inputs // 32, 32))
            powers = torch.randint(-5, -3, codes.shape[:3])
            weight.copy_((torch.tensor(FP4)[codes] * 2.0 ** powers[..., None]).flatten(2).mT)
            stored[f"{name}_blocks"] = (codes[..., ::2] + 16 * codes[..., 1::2]).to(torch.uint8)
            stored[f"{name}_scales"] = (powers + 127).to(torch.uint8)
    return stored


def mistral3() -> Any:
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    config = AutoConfig.for_model(
        "mistral3",
        text_config={"model_type": "mistral", **SHAPE},
        vision_config={"model_type": "pixtral", "num_attention_heads": 2, **vision},
    )
    return randomized(AutoModelForImageTextToText.from_config(config))


def main() -> None:
    data = Path(sys.argv[1])
    tokenizer, scores = train_tokenizer(data), {}
    records = [json.loads(line) for line in data.read_text().splitlines()]
    torch.manual_seed(0)

    def save(name: str, model: Any, stored: Any = None, **quantization: Any) -> None:
        scores[f"odd/{name}"] = score_with(model.eval(), tokenizer, records, False, 1)
        model.save_pretrained(folder := Path("odd", name))
        tokenizer.save_pretrained(folder)
        if stored:
            save_file({k: v.contiguous() for k, v in stored.items()}, folder / "model.safetensors")
            config = json.loads((folder / "config.json").read_text())
            config["quantization_config"] = quantization
            (folder / "config.json").write_text(json.dumps(config))

    save("llama", llama := random_model("llama"))
    save("mistral3", mistral3())
    model = random_model("llama")
    stored, fp8 = block_fp8(model), {"quant_method": "fp8", "weight_block_size": [BLOCK, BLOCK]}
    save("fp8", model, stored, **fp8)
    del stored["model.layers.1.mlp.up_proj.weight_scale_inv"]
    save("unscaled", model, stored, **fp8)
    del scores["odd/unscaled"]
    save("biased", random_model("llama", attention_bias=True))
    sizes = {"hidden_size": 64, "intermediate_size": 32, "head_dim": 16, "num_hidden_layers": 2}
    model = random_model("gpt_oss", num_local_experts=4, num_experts_per_tok=2, **sizes)
    save("mxfp4", model, mxfp4(model), quant_method="mxfp4")

    grown = copy.deepcopy(llama)
    grown.resize_token_embeddings(SHAPE["vocab_size"] + 8)
    adapters = [(name, llama, config) for name, config in ADAPTERS.items()]
    for name, base, config in [*adapters, ("grown", grown, peft.LoraConfig())]:
        save_adapter(base, config, f"odd/{name}", save_embedding_layers=base is grown or "auto")
        scores[f"odd/{name} on odd/llama"] = score_adapter(base, tokenizer, f"odd/{name}", records)
    prompts = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    save_adapter(llama, prompts, "odd/prompts")
    print(json.dumps(scores))


if __name__ == "__main__":
    main()
