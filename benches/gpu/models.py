"""Checkpoints of random weights."""

from typing import Any

import torch
import transformers
from workbench import Workbench


def shape(hidden: int, inner: int, layers: int, heads: int, shared_heads: int) -> dict[str, Any]:
    return {
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": shared_heads,
        "head_dim": hidden // heads,
    }


#: The large ones have the shapes of the Llama 3 models of these sizes, with heads of their own.
SHAPES = {
    "tiny": shape(128, 256, 4, 4, 2),
    "1B": shape(2048, 8192, 16, 32, 8),
    "3B": shape(3072, 8192, 28, 24, 8),
    "8B": shape(4096, 14336, 32, 32, 8),
}


def config(bench: Workbench, architecture: str, size: str, **options: Any) -> Any:
    """Like a real model, it has some more rows than its tokenizer has tokens."""
    tokens = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    # With a tied head, a random model would predict its own input and nothing else.
    common = {
        "tie_word_embeddings": False,
        "vocab_size": bench.language.size + 256,
        "max_position_embeddings": 32768,
        **tokens,
    }
    return transformers.AutoConfig.for_model(architecture, **SHAPES[size] | common | options)


def random_model(bench: Workbench, config: Any, auto_class: Any = None) -> Any:
    """Its attention and its predictions are about as sharp as a trained model's."""
    with torch.device(bench.device):
        auto_class = auto_class or transformers.AutoModelForCausalLM
        model = auto_class.from_config(config, dtype=torch.bfloat16).eval().requires_grad_(False)
    torch.manual_seed(0)
    head, width = model.get_output_embeddings().weight, config.get_text_config().hidden_size
    for name, weight in model.named_parameters():
        if weight.ndim > 1:
            gain = 3 if weight is head else 1.3 if "q_proj" in name or "k_proj" in name else 0.5
            weight.normal_(std=1 if "embed" in name and weight is not head else gain / width**0.5)
    return model


def save(bench: Workbench, model: Any, name: str) -> None:
    model.save_pretrained(bench.folder / name, max_shard_size="2GB")
    bench.language.tokenizer.save_pretrained(bench.folder / name)


def save_llama(bench: Workbench, size: str, name: str) -> Any:
    model = random_model(bench, config(bench, "llama", size))
    save(bench, model, name)
    return model


def save_adapter(bench: Workbench, base: Any, name: str) -> None:
    import peft

    lora = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(base, lora).save_pretrained(bench.folder / name)


def save_compressed(bench: Workbench, name: str) -> None:
    """A checkpoint in four bits, as LLM Compressor writes them."""
    from compressed_tensors import ModelCompressor, quantization

    model = random_model(bench, config(bench, "llama", "tiny")).cpu()
    scheme = quantization.QuantizationConfig(
        config_groups={"W4A16": ["Linear"]}, ignore=["lm_head"]
    )
    quantization.apply_quantization_config(model, scheme)
    for module in model.modules():
        if hasattr(module, "weight_scale"):
            module.weight_scale.copy_(module.weight.unflatten(1, (-1, 128)).abs().amax(-1) / 7)
    compressor = ModelCompressor.from_pretrained_model(model, "pack-quantized")
    compressor.compress_model(model)
    save(bench, model, name)
    compressor.update_config(bench.folder / name)


def save_vision(bench: Workbench, name: str) -> None:
    sizes = {"image_size": 32, "patch_size": 8, **shape(32, 32, 2, 2, 2)}
    eyes = transformers.AutoConfig.for_model("clip_vision_model", **sizes)
    text = config(bench, "llama", "tiny")
    both = transformers.LlavaConfig(vision_config=eyes, text_config=text, image_token_index=2)
    save(bench, random_model(bench, both, transformers.AutoModelForImageTextToText), name)
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        bench.language.tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template="<image>{{ messages[0].content[1].text }}",
    ).save_pretrained(bench.folder / name)
