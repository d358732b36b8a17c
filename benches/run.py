"""Runs Pairproof and its peers in turn on the same input, and prints ratios and peak memory.

It stops at the first pair of results that disagree. See docs/performance.md for what it needs.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import agents
import checkup
import decisions
import evidence
import quantized
import scoring
import servers
import shards
from measure import Bench, build, machine

PARTS = {
    "verdicts": quantized.verdicts,
    "checkup": checkup.beside_fidelity,
    "arc": scoring.arc,
    "mmlu": scoring.mmlu,
    "five-shot": scoring.five_shot,
    "zero-shot": scoring.zero_shot,
    "generation": scoring.generation,
    "document": scoring.document,
    "gguf": quantized.five_shot,
    "evidence": evidence.against_the_reference,
    "decisions": decisions.against_the_reference,
    "agents": agents.costs,
    "growth": evidence.growth,
    "shards": shards.costs,
    "servers": servers.rate,
}

#: What each part needs on PATH, beside GNU `time`.
LLAMA = ["pairproof-provider-llama_cpp", "llama-quantize"]
PROGRAMS = {
    "verdicts": [*LLAMA, "llama-perplexity"],
    "gguf": [*LLAMA, "llama_one_by_one"],
}
NEED_SAMPLES = {
    "verdicts",
    "arc",
    "mmlu",
    "five-shot",
    "zero-shot",
    "generation",
    "document",
    "gguf",
}
NEED_HELPER = {"evidence", "decisions", "growth"}


def absolute(path: str) -> Path:
    return Path(path).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--samples", type=absolute, help="the folder of the data sets' samples")
    parser.add_argument("--step", type=int, default=1, help="time lm-eval on every Nth record")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="on the Hub")
    parser.add_argument(
        "--providers", nargs="+", default=["builtin", "hf_transformers"], help="beside lm-eval"
    )
    parser.add_argument("--records", type=int, default=100, help="how many of GSM8K to score")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--binary", type=absolute, help="a `pairproof` in place of this checkout's")
    options = parser.parse_args()
    parts = options.parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    if not options.samples and NEED_SAMPLES.intersection(parts):
        parser.error("the scoring parts need --samples: the project ships no benchmark's data")
    for program in ["time", *(it for part in parts for it in PROGRAMS.get(part, []))]:
        if not shutil.which(program):
            parser.error(f"`{program}` is not on PATH: see docs/performance.md")

    programs = build() if not options.binary or NEED_HELPER.intersection(parts) else {}
    binary = options.binary or programs["pairproof"]
    print(f"{machine()}; {options.threads} threads.\n")
    print("| Work | Pairproof | Peer | Ratio | Pairproof's memory | Peer's memory | Notes |")
    print("|---|---|---|---|---|---|---|")
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Bench(options, Path(folder), binary, programs.get("pairproof-benches")))


if __name__ == "__main__":
    main()
