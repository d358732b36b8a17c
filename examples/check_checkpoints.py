"""Compares each checkpoint with the original model, and ends the training at a regression.

Run it with `python check_checkpoints.py`. It needs Transformers and PEFT.
"""

from pathlib import Path
from typing import Any

import pairproof
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)


class CheckCheckpoints(TrainerCallback):  # type: ignore[misc]
    """`options` are those of `pairproof.compare`, such as `data` and `judge`, or `suite`."""

    def __init__(self, original: str, **options: Any) -> None:
        self.original, self.options = original, options

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        checkpoint = Path(args.output_dir, f"checkpoint-{state.global_step}")
        # The original's scores are kept, so it runs only once.
        out = Path(args.output_dir, f"pairproof-{state.global_step}")
        result = pairproof.compare(self.original, checkpoint, out=out, quiet=True, **self.options)
        print(f"step {state.global_step}: {result.verdict}, see {result.report}")
        # Among several processes, this one alone would stop, and leave the others waiting.
        if result.verdict == "regression" and args.world_size == 1:
            control.should_training_stop = True


def main() -> None:
    """Trains on one sentence until that makes the model worse at everyday text."""
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    tokens = tokenizer("The answer to every question is banana banana banana.")["input_ids"]
    Trainer(
        model=get_peft_model(model, LoraConfig(target_modules="all-linear")),
        args=TrainingArguments(
            "training", max_steps=100, save_steps=5, learning_rate=2e-3, disable_tqdm=True
        ),
        train_dataset=[{"input_ids": tokens, "labels": tokens}],
        callbacks=[CheckCheckpoints(f"hf://{name}", metric="nll", limit=40)],
    ).train()


if __name__ == "__main__":
    main()
