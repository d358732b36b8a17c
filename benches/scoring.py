"""Scoring GSM8K, beside lm-eval and llama.cpp. The times are one side's, without loading."""

import json
import re
import sys
from dataclasses import replace
from typing import Any

from measure import REPOSITORY, Bench, Run, demand, duration, row

SHOTS = 5
NEW_TOKENS = 64


def five_shot(bench: Bench) -> None:
    likelihoods(bench, "Five-shot likelihood", SHOTS, [1, 2, 4, 8])


def zero_shot(bench: Bench) -> None:
    likelihoods(bench, "Zero-shot likelihood", 0, [1, 2, 4, 8, 16])


def likelihoods(bench: Bench, work: str, shots: int, batch_sizes: list[int]) -> None:
    model = bench.options.model
    write_records(bench, shots)
    ours, whole, records = compare(bench, f"hf://{model}")
    arithmetic = bench.peer("arithmetic.py", model, "records.jsonl").answer()
    theirs, name = lm_eval(bench, 0, batch_sizes)
    rate, peak = arithmetic["operations"] / ours.seconds / 1e9, arithmetic["peak"] / 1e9
    share = f"{rate:.0f} GFLOP/s, {rate / peak:.0%} of the GEMM peak of {peak:.0f}"
    notes = [commands(whole, theirs), agreement(records, theirs, 1e-4), share]
    row(work, ours, name, theirs.self_timed(), "; ".join(notes))


def generation(bench: Bench) -> None:
    write_records(bench, SHOTS)
    flags = ["--metric", "exact_match", "--max-tokens", NEW_TOKENS]
    ours, whole, records = compare(bench, f"hf://{bench.options.model}", *flags)
    theirs, name = lm_eval(bench, NEW_TOKENS, [4, 8, 16, 32])
    pairs = zip(records, theirs.answer()["result"], strict=True)
    same = sum(record["output"] == text for record, text in pairs)
    # Where two tokens nearly tie, rounding can choose either.
    demand(same >= 0.95 * len(records), f"only {same} answers are the same")
    notes = f"{commands(whole, theirs)}; {same} of {len(records)} answers are the same"
    row(f"Five-shot generation, {NEW_TOKENS} tokens", ours, name, theirs.self_timed(), notes)


def gguf(bench: Bench) -> None:
    write_records(bench, SHOTS)
    model = f"hf://{bench.options.model}"
    # This downloads it, if need be.
    bench.run(bench.pairproof, "compare", model, model, "--limit", 1, statuses=(0, 8))
    bench.run(sys.executable, REPOSITORY / "tests/oracles/make_gguf.py", model, "Q8_0")
    ours, whole, records = compare(bench, "Q8_0.gguf")
    theirs = bench.run("llama_one_by_one", "Q8_0.gguf", "records.jsonl", bench.options.threads)
    # Activations are rounded to 8 bits, which magnifies the rounding of the peer's 16-bit cache.
    notes = f"{commands(whole, theirs)}; {agreement(records, theirs, 0.03)}"
    row("Five-shot likelihood, Q8_0", ours, "llama.cpp", theirs.self_timed(), notes)


def write_records(bench: Bench, shots: int) -> None:
    """The problems after the first five, each after so many of those."""
    wanted = SHOTS + bench.options.records
    problems = [json.loads(line) for line in bench.options.data.read_text().splitlines()[:wanted]]
    if len(problems) < wanted:
        sys.exit(f"{bench.options.data}: it has fewer than {wanted} problems")
    texts = [(f"Question: {it['question']}\nAnswer:", f" {it['answer']}") for it in problems]
    worked = "".join(f"{question}{answer}\n\n" for question, answer in texts[:shots])
    records = [{"prompt": worked + prompt, "expected": answer} for prompt, answer in texts[SHOTS:]]
    (bench.folder / "records.jsonl").write_text("".join(json.dumps(it) + "\n" for it in records))


def compare(bench: Bench, model: str, *flags: object) -> tuple[Run, Run, list[Any]]:
    """The model against itself: the mean of the two sides, the whole command, and the records."""
    flags += ("--data", "records.jsonl", "--out", "out")
    whole = bench.run(bench.pairproof, "compare", model, model, *flags, statuses=(0, 8))
    sides = [float(it) for it in re.findall(r"records? in ([\d.]+) s", whole.stderr)]
    demand(len(sides) == 2, f"both sides should have been scored:\n{whole.stderr}")
    records = json.loads((bench.folder / "out/subject.json").read_text())["records"]
    return replace(whole, seconds=sum(sides) / 2), whole, records


def lm_eval(bench: Bench, new_tokens: int, batch_sizes: list[int]) -> tuple[Run, str]:
    """All records, at the batch size that is fastest on the first few."""
    arguments = ["lm_eval_scores.py", bench.options.model, "records.jsonl", str(new_tokens)]
    best = bench.peer(*arguments, *map(str, batch_sizes)).answer()["batch_size"]
    return bench.peer(*arguments, str(best)), f"lm-eval at batch size {best}"


def commands(ours: Run, theirs: Run) -> str:
    both, one = duration(ours.seconds), duration(theirs.seconds)
    return f"Whole command {both} for both sides, the peer's {one} for one"


def agreement(records: list[Any], theirs: Run, tolerance: float) -> str:
    pairs = zip(records, theirs.answer()["result"], strict=True)
    worst = max(abs(record["likelihood"]["logprob_sum"] / other - 1) for record, other in pairs)
    demand(worst <= tolerance, f"a log-likelihood differs by {worst:.1e} of itself")
    return f"scores within {worst:.0e}"
