"""Runs Pairproof and its peers in turn on the same input, and prints ratios and peak memory.

It stops at the first pair of results that disagree. See docs/performance.md for what it needs.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import decisions
import evidence
import scoring
import servers
import shards
from measure import Bench, build

PARTS = {
    "five-shot": scoring.five_shot,
    "zero-shot": scoring.zero_shot,
    "generation": scoring.generation,
    "gguf": scoring.gguf,
    "evidence": evidence.against_the_reference,
    "decisions": decisions.against_the_reference,
    "growth": evidence.growth,
    "shards": shards.costs,
    "servers": servers.rate,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--data", type=Path, help="GSM8K as JSON Lines, for the scoring parts")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="on the Hub")
    parser.add_argument("--records", type=int, default=100, help="how many to score")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--binary", type=Path, help="a `pairproof` in place of this checkout's")
    options = parser.parse_args()
    parts = options.parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    if not options.data and any(PARTS[part].__module__ == "scoring" for part in parts):
        parser.error("the scoring parts need --data: the project does not ship GSM8K")
    for program in [
        "time",
        *["llama_one_by_one", "pairproof-provider-llama_cpp"] * ("gguf" in parts),
    ]:
        if not shutil.which(program):
            parser.error(f"`{program}` is not on PATH: see docs/performance.md")

    programs = build()
    binary = options.binary.resolve() if options.binary else programs["pairproof"]
    print("| Work | Pairproof | Peer | Ratio | Pairproof's memory | Peer's memory | Notes |")
    print("|---|---|---|---|---|---|---|")
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Bench(options, Path(folder), binary, programs["pairproof-benches"]))


if __name__ == "__main__":
    main()
