"""GGUF files, beside llama.cpp's own programs and an earlier release."""

import re
import sys
from dataclasses import replace
from pathlib import Path

from measure import REPOSITORY, Bench, Run, demand, row
from scoring import SHOTS, compare, problems

PRECISIONS = ["Q8_0", "Q5_K_M", "Q4_K_M"]
#: How many passages are scored without stopping.
PASSAGES = 48


def verdicts(bench: Bench) -> None:
    """Whole commands. The peer is run for the base and for each file, and they are added up."""
    text = bench.options.samples / "benchmarks/wikitext2_raw_test_head.txt"
    base, *files = quantize(bench, "F16", *PRECISIONS)
    command = [bench.pairproof, "compare", f"hf://{bench.options.model}", *files, "--data", text]
    command += ["--metric", "kl", "--json"]
    stopped = bench.run(*command, "--stop-early", "--out", "stopped", statuses=(0, 7, 8))
    disk = size(bench.folder / "stopped") + size(bench.folder / "store")
    whole = bench.run(*command, "--limit", PASSAGES, "--fresh", "--out", "out", statuses=(0, 7, 8))

    shared = ["-f", text, "-t", bench.options.threads, "--kl-divergence-base", "logits"]
    runs = [bench.run("llama-perplexity", "-m", base, *shared)]
    runs += [bench.run("llama-perplexity", "-m", it, *shared, "--kl-divergence") for it in files]
    theirs = Run(sum(it.seconds for it in runs), max(it.mebibytes for it in runs), "", "")

    found = []
    for subject, run in zip(stopped.answer()["subjects"], runs[1:], strict=True):
        own, other = subject["rows"][0], figure_in(run, r"Mean +KLD: +([\d.]+)")
        # The peer predicts from 256 tokens or more, and Pairproof from the start of a passage.
        demand(0.5 < own["subject_mean"] / other < 2, f"{subject['name']}: {own}, and {other}")
        found.append(
            f"{subject['name']} {own['verdict']} on {own['count']}, "
            f"{own['subject_mean']:.2g} against {other:.2g}"
        )
    their_disk = size(bench.folder / "logits")
    found.append(f"{disk / 1e6:.1f} MB of disk, 1/{their_disk / disk:.0f} of the peer's")
    row("Three quantizations to a verdict", stopped, "llama-perplexity", theirs, "; ".join(found))

    our_tokens = sum(it["context"]["divergence"]["tokens"] for it in bench.records("out/Q8_0"))
    context = figure_in(runs[0], r"chunks, n_ctx=(\d+)")
    their_tokens = figure_in(runs[0], r"over (\d+) chunks") * (context / 2 - 1)
    ours = replace(whole, seconds=whole.seconds / our_tokens)
    theirs = replace(theirs, seconds=theirs.seconds / their_tokens)
    notes = f"{our_tokens:,} tokens, and the peer {their_tokens:,.0f}"
    row("The same for each scored token", ours, "llama-perplexity", theirs, notes)


def five_shot(bench: Bench) -> None:
    problems(bench, SHOTS)
    [file] = quantize(bench, "Q8_0")
    ours, records = compare(bench, file)
    theirs = bench.run("llama_one_by_one", file, "records.jsonl", bench.options.threads)
    pairs = zip(records, theirs.answer()["result"], strict=True)
    worst = max(abs(record["likelihood"]["logprob_sum"] / other - 1) for record, other in pairs)
    # Activations are rounded to 8 bits, which magnifies the rounding of the peer's 16-bit cache.
    demand(worst <= 0.05, f"a log-likelihood differs by {worst:.1e} of itself")
    notes = f"scores within {worst:.0%}"
    row("GSM8K five-shot likelihood, Q8_0", ours, "llama.cpp", theirs.self_timed(), notes)


def quantize(bench: Bench, *precisions: str) -> list[str]:
    model = f"hf://{bench.options.model}"
    # This downloads it, if need be.
    bench.run(bench.pairproof, "compare", model, model, "--limit", 1, "--fresh", statuses=(0, 8))
    bench.run(sys.executable, REPOSITORY / "tests/oracles/make_gguf.py", model, "F32")
    for precision in precisions:
        bench.run("llama-quantize", "F32.gguf", f"{precision}.gguf", precision)
    return [f"{precision}.gguf" for precision in precisions]


def figure_in(run: Run, pattern: str) -> float:
    found = re.search(pattern, run.stdout + run.stderr)
    if not found:
        sys.exit(f"llama-perplexity printed nothing like `{pattern}`:\n{run.stdout}{run.stderr}")
    return float(found[1])


def size(path: Path) -> int:
    return sum(it.stat().st_size for it in [path, *path.rglob("*")] if it.is_file())
