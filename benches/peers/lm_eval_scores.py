"""Scores records with lm-eval.

Usage: lm_eval_scores MODEL RECORDS DTYPE NEW_TOKENS BATCH_SIZE..., where 0 new tokens means the
likelihood of each of a record's targets. Given several batch sizes, it only says which is fastest
on the first few records.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from transformers import PreTrainedTokenizerFast
from transformers_scores import locate


def score(model: Any, records: list[Any], new_tokens: int, batch_size: int) -> dict[str, Any]:
    model.batch_size_per_gpu = batch_size
    started = time.perf_counter()
    if new_tokens:
        settings = {"until": [], "max_gen_toks": new_tokens, "do_sample": False}
        asked = [Instance("generate_until", {}, (it["prompt"], settings), 0) for it in records]
        result = model.generate_until(asked, disable_tqdm=True)
    else:
        pairs = [(it["prompt"], target) for it in records for target in it["targets"]]
        asked = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        totals = (total for total, _ in model.loglikelihood(asked, disable_tqdm=True))
        result = [[next(totals) for _ in it["targets"]] for it in records]
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "result": result, "dtype": str(model.model.dtype)}


def main() -> None:
    folder = locate(f"hf://{sys.argv[1]}")
    records = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]
    new_tokens, *sizes = map(int, sys.argv[4:])
    # `AutoTokenizer` would give SmolLM2 other tokens than its own tokenizer.json does.
    end = json.loads((folder / "tokenizer_config.json").read_text())["eos_token"]
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json", eos_token=end)
    model = HFLM(str(folder), tokenizer=tokenizer, dtype=sys.argv[3], device="cpu")
    if len(sizes) == 1:
        print(json.dumps(score(model, records, new_tokens, sizes[0])))
        return

    def pace(size: int) -> float:
        # Generation takes about as long on any record, so there one batch tells.
        sample = records[: size if new_tokens else max(sizes)]
        return float(score(model, sample, new_tokens, size)["seconds"]) / len(sample)

    score(model, [{"prompt": "Warming", "targets": [" up"]}], min(new_tokens, 1), 1)
    print(json.dumps({"batch_size": min(sizes, key=pace)}))


if __name__ == "__main__":
    main()
