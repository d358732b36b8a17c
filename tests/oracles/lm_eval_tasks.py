"""Runs lm-eval's own tasks on the files that `benchmark_files` wrote.

Usage: lm_eval_tasks MODEL FILES RESULT. The result has each task's records, in the files' order.
"""

import json
import sys
from pathlib import Path
from typing import Any

import datasets
import lm_eval
import pyarrow.parquet
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager
from transformers import PreTrainedTokenizerFast
from transformers_scores import locate

ZERO_SHOT = ["arc_easy", "arc_challenge", "hellaswag", "winogrande", "piqa"]
SUBJECTS = ["anatomy", "astronomy", "marketing", "world_religions"]


def load_dataset(path: str, name: str | None = None, **_: Any) -> Any:
    """Takes the place of the Hub. A split that has no file is never used, so any will do."""
    is_mmlu = path == "cais/mmlu"
    folder = Path(sys.argv[2], path, "all" if is_mmlu else name or "data")
    splits = {}
    for file in sorted(folder.glob("*.parquet")):
        rows = pyarrow.parquet.read_table(file).to_pylist()
        own = [row for row in rows if not is_mmlu or row["subject"] == name]
        splits[file.name.split("-")[0]] = datasets.Dataset.from_list(own)
    unused = dict.fromkeys(["train", "validation", "test"], next(iter(splits.values())))
    return datasets.DatasetDict(unused | splits)


def outcome(sample: Any) -> Any:
    if "acc" in sample:
        logprobs = [float(it[0]) for it in sample["filtered_resps"]]
        return {"acc": sample["acc"], "acc_norm": sample.get("acc_norm"), "logprobs": logprobs}
    return {
        "text": sample["resps"][0][0],
        "answer": sample["filtered_resps"][0],
        "exact_match": sample["exact_match"],
    }


def main() -> None:
    datasets.load_dataset = load_dataset
    folder = locate(sys.argv[1])
    # `AutoTokenizer` would give SmolLM2 other tokens than its own tokenizer.json does.
    end = json.loads((folder / "tokenizer_config.json").read_text())["eos_token"]
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json", eos_token=end)
    model = HFLM(str(folder), tokenizer=tokenizer, dtype="float32", device="cpu", batch_size=4)
    names = [*ZERO_SHOT, *(f"mmlu_{subject}" for subject in SUBJECTS), "gsm8k"]
    tasks = TaskManager().load(names)["tasks"]
    for name, task in tasks.items():
        task.set_config("num_fewshot", 0 if name in ZERO_SHOT else 5)
    # Its shots are drawn at random, and Pairproof's are the first five.
    shots = list(tasks["gsm8k"].dataset["train"])
    tasks["gsm8k"].sampler.sample = lambda *_, **__: shots
    samples = lm_eval.simple_evaluate(model, tasks=list(tasks.values()), bootstrap_iters=0)[
        "samples"
    ]
    result: dict[str, list[Any]] = {}
    for name in names:
        kept = [it for it in samples[name] if it["filter"] != "strict-match"]
        kept.sort(key=lambda it: it["doc_id"])
        result.setdefault("mmlu" if name.startswith("mmlu") else name, []).extend(
            map(outcome, kept)
        )
    Path(sys.argv[3]).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
