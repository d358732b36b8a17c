"""Building programs, timing them, and printing a row of the table."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Run:
    seconds: float
    mebibytes: float
    """The peak resident memory of the largest process."""
    stdout: str
    stderr: str

    def answer(self) -> Any:
        return json.loads(self.stdout.splitlines()[-1])

    def self_timed(self) -> "Run":
        """With the seconds that the program gave for its work alone."""
        return replace(self, seconds=self.answer()["seconds"])


@dataclass(frozen=True)
class Bench:
    options: Namespace
    folder: Path
    pairproof: Path
    helper: Path | None
    """It is built only for the parts that need it."""

    def run(self, *command: object, statuses: tuple[int, ...] = (0,)) -> Run:
        threads = dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"], str(self.options.threads))
        homes = {"XDG_CONFIG_HOME": str(self.folder / "config")}
        homes["PAIRPROOF_CACHE"] = str(self.folder / "store")
        homes["PYTHONPATH"] = str(REPOSITORY / "tests/oracles")
        # A child of this process would start out with its peak memory; one of GNU time does not.
        words = ["time", "--format=%M", "--output=peak", *map(str, command)]
        started = time.perf_counter()
        done = subprocess.run(
            words, cwd=self.folder, env=os.environ | threads | homes, capture_output=True, text=True
        )
        seconds = time.perf_counter() - started
        if done.returncode not in statuses:
            sys.exit(f"`{' '.join(words[3:])}` failed:\n{done.stdout}{done.stderr}")
        kibibytes = int((self.folder / "peak").read_text().split()[-1])
        return Run(seconds, kibibytes / 1024, done.stdout, done.stderr)

    def sample(self, name: str) -> list[Any]:
        return [json.loads(it) for it in (self.options.samples / name).read_text().splitlines()]

    def write_lines(self, name: str, rows: list[Any]) -> None:
        (self.folder / name).write_text("".join(json.dumps(it) + "\n" for it in rows))

    def records(self, out: str) -> list[Any]:
        """The subject's, of a comparison in this folder."""
        return list(json.loads((self.folder / out / "subject.json").read_text())["records"])

    def peer(self, script: str, *arguments: object) -> Run:
        return self.run(sys.executable, REPOSITORY / "benches/peers" / script, *arguments)


def build() -> dict[str, Path]:
    """This checkout's programs, built for release, by name."""
    command = (
        "cargo build --release --locked --message-format=json -p pairproof -p pairproof-benches"
    )
    lines = subprocess.check_output(command.split(), cwd=REPOSITORY)
    messages = map(json.loads, lines.splitlines())
    return {it["target"]["name"]: Path(it["executable"]) for it in messages if it.get("executable")}


def demand(agree: bool, what: str) -> None:
    if not agree:
        sys.exit(f"The results disagree: {what}")


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{figure(seconds * scale)} {unit}"


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"


def row(work: str, ours: Run, peer: str, theirs: Run, notes: str) -> None:
    cells = [work, duration(ours.seconds), f"{peer}, {duration(theirs.seconds)}"]
    cells.append(f"**{figure(theirs.seconds / ours.seconds)}**")
    cells += [f"{run.mebibytes:,.0f} MiB" for run in (ours, theirs)]
    print("|", " | ".join([*cells, notes]), "|", flush=True)


def machine() -> str:
    """The CPU, and whether it computes in bf16, which makes lm-eval's default fast or slow."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {name.strip(): value.strip() for name, _, value in lines}
    has_bf16 = "bf16" in facts.get("flags", facts.get("Features", ""))
    return (
        f"{facts.get('model name', 'A CPU')}, {'with' if has_bf16 else 'without'} bf16 instructions"
    )
