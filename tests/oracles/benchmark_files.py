"""Writes samples of the benchmarks as Parquet, in the Hub's schemas and at the Hub's paths.

Usage: benchmark_files SAMPLES OUT EVERY_NTH
"""

import json
import sys
from pathlib import Path
from typing import Any

import pyarrow.parquet

Row = dict[str, Any]

#: Word problems are slow to answer, so this many times fewer of them are taken.
FEWER_GENERATED = 4


def arc(row: Row) -> Row:
    labels = list("ABCDE"[: len(row["choices"])])
    choices = {"text": row["choices"], "label": labels}
    return {
        "id": row["id"],
        "question": row["question"],
        "choices": choices,
        "answerKey": labels[row["gold"]],
    }


def hellaswag(row: Row) -> Row:
    """The sample has been cleaned, so wikiHow's marks are put back for the tools to take out."""
    label, scene = row["query"].split(": ", 1)
    before, _, last = scene.rpartition(". ")
    return {
        "activity_label": label,
        "ctx_a": "[header] " + before.replace(". ", " [title] ", 1) + ".",
        "ctx_b": last.lower(),
        "endings": [text.replace(". ", ". [substeps] ", 1) for text in row["choices"]],
        "label": str(row["gold"]),
    }


def main() -> None:
    samples, out, step = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])

    def rows(name: str) -> list[Row]:
        lines = (samples / f"{name}.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def some(name: str) -> list[Row]:
        return rows(f"benchmarks/{name}")[::step]

    problems = rows("gsm8k/test-400")
    splits = {
        "allenai/ai2_arc/ARC-Easy/test": some("arc_easy_val_200_hub_schema"),
        "allenai/ai2_arc/ARC-Challenge/test": list(map(arc, some("arc_challenge_test_200"))),
        "Rowan/hellaswag/data/validation": list(map(hellaswag, some("hellaswag_200"))),
        "allenai/winogrande/winogrande_xl/validation": some("winogrande_val_200"),
        "baber/piqa/data/validation": some("piqa_val_200"),
        "cais/mmlu/all/test": some("mmlu_test_200"),
        "cais/mmlu/all/dev": rows("benchmarks/mmlu_dev_20"),
        "openai/gsm8k/main/test": problems[: -5 : step * FEWER_GENERATED],
        "openai/gsm8k/main/train": problems[-5:],
    }
    for split, table in splits.items():
        path = out / f"{split}-00000-of-00001.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), path)


if __name__ == "__main__":
    main()
