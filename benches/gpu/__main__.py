"""Checks `hf_transformers` on a GPU against the CPU, and times it beside a plain Transformers loop.

It needs no network: it makes its models, of random weights, and its texts. See docs/performance.md.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import checks
import speed
import torch
import transformers
from workbench import Workbench

PARTS = {
    "results": checks.results,
    "memory": checks.scarce_memory,
    "speed-1b": lambda bench: speed.beside_plain_loop(bench, "1B"),
    "speed-8b": lambda bench: speed.beside_plain_loop(bench, "8B"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--binary", default="pairproof", help="the program (default: on PATH)")
    parser.add_argument("--cpu", action="store_true", help="rehearse on the CPU, with tiny models")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    if not (binary := shutil.which(options.binary)):
        parser.error(f"there is no program `{options.binary}`")
    if not options.cpu and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; `--cpu` rehearses without one")

    transformers.logging.disable_progress_bar()
    hardware = "The CPU" if options.cpu else torch.cuda.get_device_name()
    print(f"{hardware}; PyTorch {torch.__version__}; Transformers {transformers.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(Path(binary).resolve(), Path(folder), "cpu" if options.cpu else "cuda")
        for name in options.parts or PARTS:
            started = time.perf_counter()
            bench.attempt(name, PARTS[name])
            print(f"The part `{name}` took {time.perf_counter() - started:.0f} s.\n", flush=True)
    if bench.failures:
        sys.exit(f"Failed: {', '.join(bench.failures)}")


if __name__ == "__main__":
    main()
