"""Scoring GSM8K, ARC, MMLU and a long document beside lm-eval.

The times are one side's, without loading.
"""

import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from harness import Side, Work, beside_lm_eval
from huggingface_hub import hf_hub_download
from measure import Bench, Run, demand
from tokenizers import Tokenizer

SHOTS = 5
NEW_TOKENS = 64
DOCUMENT_TOKENS = 4096
WAYS = [("builtin", "f32"), ("builtin", "bf16"), ("hf_transformers", "f32")]


def five_shot(bench: Bench) -> None:
    likelihoods(bench, Work("GSM8K five-shot likelihood", problems(bench, SHOTS), [1, 2]))


def zero_shot(bench: Bench) -> None:
    likelihoods(bench, Work("GSM8K zero-shot likelihood", problems(bench, 0), [1, 2, 8]))


def likelihoods(bench: Bench, work: Work) -> None:
    arithmetic = bench.peer("arithmetic.py", bench.options.model, "records.jsonl").answer()

    def with_rate(side: Side) -> Side:
        rate, peak = arithmetic["operations"] / side.run.seconds / 1e9, arithmetic["peak"] / 1e9
        notes = f"{rate:.0f} GFLOP/s, {rate / peak:.0%} of the GEMM peak of {peak:.0f}"
        return replace(side, notes=notes)

    beside_lm_eval(bench, work, list(map(with_rate, each_way(bench, log_likelihood))))


def log_likelihood(record: Any) -> list[float]:
    return [record["likelihood"]["logprob_sum"]]


def generation(bench: Bench) -> None:
    name = f"GSM8K five-shot generation, {NEW_TOKENS} tokens"
    work = Work(name, problems(bench, SHOTS), [4, 8], NEW_TOKENS)
    flags = ["--metric", "exact_match", "--max-tokens", NEW_TOKENS]
    beside_lm_eval(bench, work, each_way(bench, lambda it: it["output"], *flags))


def document(bench: Bench) -> None:
    """Twenty questions after one long text. Each asks for the words that follow a quotation."""
    tokenizer = Tokenizer.from_file(hf_hub_download(bench.options.model, "tokenizer.json"))
    whole = (bench.options.samples / "benchmarks/wikitext2_raw_test_head.txt").read_text()
    text = whole[: tokenizer.encode(whole).offsets[DOCUMENT_TOKENS][0]]
    words = text.split()

    def question(at: int) -> Any:
        quotation, answer = " ".join(words[at - 8 : at]), " ".join(words[at : at + 5])
        prompt = f'{text}\n\nQuestion: What follows "{quotation}"?\nAnswer:'
        return {"prompt": prompt, "expected": f" {answer}"}

    records = list(map(question, range(100, 2100, 100)))
    bench.write_lines("records.jsonl", records)
    asked = [{"prompt": it["prompt"], "targets": [it["expected"]]} for it in records]
    work = Work(f"20 questions on a document of {DOCUMENT_TOKENS:,} tokens", asked, [1], step=5)
    beside_lm_eval(bench, work, each_way(bench, log_likelihood, "--metric", "nll"))


def arc(bench: Bench) -> None:
    questions = [
        {
            "prompt": f"Question: {it['question']}\nAnswer:",
            "choices": it["choices"]["text"],
            "answer": it["choices"]["label"].index(it["answerKey"]),
        }
        for it in bench.sample("benchmarks/arc_easy_val_200_hub_schema.jsonl")
    ]
    choices(bench, "ARC-Easy zero-shot", questions, [4, 8, 16])


def mmlu(bench: Bench) -> None:
    def asked(it: Any) -> str:
        lines = (f"{letter}. {text}\n" for letter, text in zip("ABCD", it["choices"], strict=True))
        return f"{it['question'].strip()}\n{''.join(lines)}Answer:"

    def question(it: Any) -> Any:
        topic = it["subject"].replace("_", " ")
        preamble = f"The following are multiple choice questions (with answers) about {topic}.\n\n"
        shots = (shot for shot in worked if shot["subject"] == it["subject"])
        before = "".join(f"{asked(shot)} {'ABCD'[shot['answer']]}\n\n" for shot in shots)
        prompt = preamble + before + asked(it)
        return {"prompt": prompt, "choices": list("ABCD"), "answer": it["answer"]}

    worked = bench.sample("benchmarks/mmlu_dev_20.jsonl")
    questions = list(map(question, bench.sample("benchmarks/mmlu_test_200.jsonl")))
    choices(bench, "MMLU five-shot", questions, [1, 4])


def choices(bench: Bench, name: str, questions: list[Any], batch_sizes: list[int]) -> None:
    bench.write_lines("records.jsonl", questions)
    sides = each_way(
        bench, lambda it: it["context"]["choice_logprobs"], "--answer-format", "index0"
    )
    asked = [it | {"targets": [f" {text}" for text in it["choices"]]} for it in questions]
    work = Work(f"{name}, {len(questions)} questions", asked, batch_sizes)
    beside_lm_eval(bench, work, sides)


def problems(bench: Bench, shots: int) -> list[Any]:
    """Writes GSM8K's problems after the first five, each after so many of those."""
    wanted = SHOTS + bench.options.records
    rows = bench.sample("gsm8k/test-400.jsonl")[:wanted]
    if len(rows) < wanted:
        sys.exit(f"the sample of GSM8K has fewer than {wanted} problems")
    texts = [(f"Question: {it['question']}\nAnswer:", f" {it['answer']}") for it in rows]
    worked = "".join(f"{question}{answer}\n\n" for question, answer in texts[:shots])
    records = [{"prompt": worked + prompt, "expected": answer} for prompt, answer in texts[SHOTS:]]
    bench.write_lines("records.jsonl", records)
    return [{"prompt": it["prompt"], "targets": [it["expected"]]} for it in records]


def each_way(bench: Bench, result: Callable[[Any], Any], *flags: object) -> list[Side]:
    sides = []
    for provider, precision in WAYS:
        if provider in bench.options.providers:
            way = ["--provider", provider, "--precision", precision]
            way += ["--python", sys.executable] * (provider != "builtin")
            run, records = compare(bench, f"hf://{bench.options.model}", *way, *flags)
            sides.append(Side(provider, precision, run, list(map(result, records))))
    return sides


def compare(bench: Bench, model: str, *flags: object) -> tuple[Run, list[Any]]:
    """The model against itself: the mean of the two sides, and the records."""
    shutil.rmtree(bench.folder / "out", ignore_errors=True)
    flags += ("--data", "records.jsonl", "--out", "out")
    whole = bench.run(bench.pairproof, "compare", model, model, *flags, statuses=(0, 8))
    sides = seconds_by_side(whole)
    return replace(whole, seconds=sum(sides) / 2), bench.records("out")


def seconds_by_side(whole: Run) -> list[float]:
    sides = [float(it) for it in re.findall(r"records? in ([\d.]+) s", whole.stderr)]
    demand(len(sides) == 2, f"both sides should have been scored:\n{whole.stderr}")
    return sides
