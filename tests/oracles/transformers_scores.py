"""Prints each record's log-likelihood and greedy output, as Transformers computes them in f32."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast


def score(folder: Path, records: list[dict[str, Any]], chat: bool, max_tokens: int) -> list[Any]:
    """Scores one record at a time, without a cache or a shared prefix."""
    # AutoTokenizer would replace parts of tokenizer.json with its own idea of the architecture.
    tokenizer: Any = PreTrainedTokenizerFast.from_pretrained(folder)
    model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    if getattr(model.config, "attn_logit_softcapping", None):
        # The default kernel leaves the cap out.
        model.set_attn_implementation("eager")
    return score_with(model, tokenizer, records, chat, max_tokens)


def score_with(
    model: Any, tokenizer: Any, records: list[dict[str, Any]], chat: bool, max_tokens: int
) -> list[Any]:
    """The same for a model in memory."""
    results = []
    for record in records:
        if chat:
            messages = record["prompt"]
            if isinstance(messages, str):
                messages = [{"role": "user", "content": messages}]
            prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        else:
            prompt = tokenizer(record["prompt"])
        start = prompt["input_ids"]
        target = tokenizer(record["expected"], add_special_tokens=False)["input_ids"]
        with torch.no_grad():
            logits = model(torch.tensor([start + target])).logits[0, len(start) - 1 : -1]
            output = model.generate(
                input_ids=torch.tensor([start]),
                attention_mask=torch.ones(1, len(start)),
                max_new_tokens=max_tokens,
                do_sample=False,
            )[0, len(start) :]
        chosen = logits.double().log_softmax(-1)[range(len(target)), target]
        text = tokenizer.decode(
            output, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        results.append(
            {"logprob_sum": chosen.sum().item(), "token_count": len(target), "output": text}
        )
    return results


def locate(model: str) -> Path:
    """A model's folder. An hf:// model must already be in the cache."""
    if not model.startswith("hf://"):
        return Path(model)
    config = hf_hub_download(model.removeprefix("hf://"), "config.json", local_files_only=True)
    return Path(config).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--chat", action="store_true")
    parser.add_argument("--max-tokens", type=int, required=True)
    args = parser.parse_args()
    records = [json.loads(line) for line in args.data.read_text().splitlines()]
    scores = {it: score(locate(it), records, args.chat, args.max_tokens) for it in args.models}
    print(json.dumps(scores))


if __name__ == "__main__":
    main()
