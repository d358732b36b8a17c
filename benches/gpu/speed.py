"""Times one side without loading, beside the plain loop and the device's own matrix rate."""

import json
import os
import shutil
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import models
import torch
from plain_loop import PlainLoop, timed
from workbench import Workbench, demand

NEW_TOKENS = 64
#: How much text a model gets. Each piece of work should take some seconds.
SCALES = {"1B": 64, "8B": 32}
#: The plain loop runs at the best of these: a batch's tokens, and whether to use cuDNN's attention.
TUNINGS = [(8192, False), (16384, False), (16384, True)]


def beside_plain_loop(bench: Workbench, size: str) -> None:
    model = models.save_llama(bench, "tiny" if bench.is_rehearsal else size, size)
    questions, passages, prompts = write_suite(bench, 1 if bench.is_rehearsal else SCALES[size])
    weights = sum(it.numel() for it in model.parameters()) - model.lm_head.weight.numel()
    peak = matrix_rate(bench)
    choices = tuned(bench, model, PlainLoop.choices, questions)
    likelihoods = tuned(bench, model, PlainLoop.likelihoods, passages)
    torch.backends.cuda.enable_cudnn_sdp(False)
    loop = PlainLoop(model, bench.language.tokenizer, TUNINGS[-1][0])
    timed(partial(loop.answers, prompts[:8], 2))
    answers = timed(partial(loop.answers, prompts, NEW_TOKENS))
    del model, loop
    torch.cuda.empty_cache()

    flags = f"--suite suite.yaml --device {bench.device} --provider hf_transformers"
    found = bench.compare(size, f"{size} {size} {flags}")
    shutil.rmtree(bench.folder / size)

    def row(work: str, side: str, task: str, theirs: float, notes: str) -> None:
        # A time is printed in tenths of a second.
        ours = max(found.seconds_of(side, task), 0.05)
        print(
            f"| {size} | {work} | {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.2f} | {notes} |"
        )

    print(
        "| Model | Work | Pairproof | The plain loop | Ratio | Notes |\n|---|---|--:|--:|--:|---|"
    )
    own = [
        it["context"]["choice_logprobs"] for it in in_order(found.records("baseline", "choices"))
    ]
    errors = [
        abs(a - b) for pair in zip(own, choices[1], strict=True) for a, b in zip(*pair, strict=True)
    ]
    notes = f"choices differ by {fmean(errors):.2g} nats"
    row(f"Five-shot choices, {len(questions)} questions", "baseline", "choices", choices[0], notes)

    tokens = sum(it["expected"].count(" ") for it in passages)
    for side, work in [("baseline", "`kl`, writing sketches"), ("subject", "`kl`, reading them")]:
        rate = 2 * weights * tokens / max(found.seconds_of(side, "passages"), 0.05)
        notes = (
            f"{rate / 1e12:.0f} TFLOP/s, {rate / peak:.0%} of the matrix rate of {peak / 1e12:.0f}"
        )
        row(f"{work}, {tokens} tokens", side, "passages", likelihoods[0], notes)

    texts = [it["output"] for it in in_order(found.records("baseline", "answers"))]
    alike = [
        os.path.commonprefix(list(it)).count(" ") for it in zip(texts, answers[1], strict=True)
    ]
    notes = f"answers agree for {fmean(alike):.0f} words"
    row(f"Five-shot generation, {len(prompts)} answers", "baseline", "answers", answers[0], notes)
    print(f"The whole command took {found.seconds:.0f} s.")

    sums = [
        it["likelihood"]["logprob_sum"] for it in in_order(found.records("baseline", "passages"))
    ]
    worst = max(abs(a / b - 1) for a, b in zip(sums, likelihoods[1], strict=True))
    demand(
        worst < 0.01 and fmean(errors) < 0.3 and fmean(alike) > 2, f"the results differ: {worst}"
    )


def write_suite(bench: Workbench, scale: int) -> tuple[list[Any], list[Any], list[Any]]:
    """Texts with about the lengths of MMLU, of passages of WikiText, and of GSM8K."""
    about = bench.language.about
    subjects = ["".join(about(85) for _ in range(5)) for _ in range(2 + scale // 4)]
    questions = [
        {"prompt": shots + about(85), "choices": list("ABCD"), "answer": "ABCD"[at % 4]}
        for shots in subjects
        for at in range(4 + 3 * scale)
    ]
    passages = [
        {"prompt": bench.language.text(1), "expected": about(230)} for _ in range(24 * scale)
    ]
    shots = "".join(about(150) for _ in range(5))
    prompts = [{"prompt": shots + about(60), "expected": about(5)} for _ in range(8 * scale)]
    tasks: list[Any] = [
        {"name": "loading", "metrics": ["nll"]},
        {"name": "choices", "metrics": ["acc"]},
        {"name": "passages", "metrics": ["kl", "nll"]},
        {"name": "answers", "metrics": ["token_f1"], "max_tokens": NEW_TOKENS},
    ]
    data: list[list[Any]] = [passages[:2], questions, passages, prompts]
    for task, rows in zip(tasks, data, strict=True):
        task["data"] = f"{task['name']}.jsonl"
        bench.write_lines(task["data"], [row | {"id": str(at)} for at, row in enumerate(rows)])
    suite = {"format": "pairproof/suite-v1", "tasks": tasks}
    (bench.folder / "suite.yaml").write_text(json.dumps(suite))
    return questions, passages, prompts


def in_order(records: list[Any]) -> list[Any]:
    return sorted(records, key=lambda it: int(it["id"]))


def tuned(
    bench: Workbench, model: Any, work: Callable[[PlainLoop, list[Any]], Any], rows: list[Any]
) -> tuple[float, Any]:
    """The plain loop's time and result, at the tuning that is fastest on a sample."""

    def run(tuning: tuple[int, bool], some: list[Any]) -> tuple[float, Any]:
        torch.backends.cuda.enable_cudnn_sdp(tuning[1])
        return timed(partial(work, PlainLoop(model, bench.language.tokenizer, tuning[0]), some))

    for tuning in TUNINGS:
        run(tuning, rows[:4])
    return run(min(TUNINGS, key=lambda it: run(it, rows[::8])[0]), rows)


def matrix_rate(bench: Workbench) -> float:
    """The operations in a second of large products in bf16, once the device is warm."""
    size, count = (256, 2) if bench.is_rehearsal else (8192, 300)
    matrix = torch.randn(size, size, dtype=torch.bfloat16, device=bench.device)

    def multiply() -> float:
        for _ in range(count):
            product = matrix @ matrix
        return float(product[0, 0])

    multiply()
    return 2 * size**3 * count / timed(multiply)[0]
