"""Running `compare` in a folder of made-up models, and keeping count of what fails."""

import json
import os
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
from language import Language


@dataclass(frozen=True)
class Comparison:
    folder: Path
    stderr: str
    seconds: float
    #: How many workers were started.
    workers: int

    def records(self, side: str, task: str = "") -> list[Any]:
        return list(json.loads((self.folder / task / f"{side}.json").read_text())["records"])

    def context(self, side: str) -> Any:
        """What the evidence says of a side's provider, settings and confinement."""
        return self.records(side)[0]["context"]["pairproof"]

    def seconds_of(self, side: str, task: str) -> float:
        """One side's time on a task, tokenizing included. An earlier task has loaded the model."""
        times = re.findall(
            rf"the {side} on {task}: .* in ([\d.]+) s .* after ([\d.]+) s", self.stderr
        )
        return sum(map(float, times[-1]))


@dataclass
class Workbench:
    binary: Path
    folder: Path
    device: str
    failures: list[str] = field(default_factory=list)

    @property
    def is_rehearsal(self) -> bool:
        return self.device == "cpu"

    @cached_property
    def language(self) -> Language:
        return Language(2_000 if self.is_rehearsal else 128_000)

    def attempt(self, name: str, work: Callable[["Workbench"], object]) -> None:
        """A failure is printed and counted, and the rest goes on: time on a GPU is scarce."""
        try:
            work(self)
        except Exception:
            self.failures.append(name)
            print(f"FAILED {name}: {traceback.format_exc(limit=-2)[-2500:]}", flush=True)

    def write_lines(self, name: str, rows: list[Any]) -> None:
        (self.folder / name).write_text("".join(json.dumps(it) + "\n" for it in rows))

    def compare(self, name: str, arguments: str, **variables: str) -> Comparison:
        """Each comparison has a store of its own, so that nothing is reused."""
        own = f"--out out-{name} --cache store-{name} --python {sys.executable}"
        variables["XDG_CONFIG_HOME"] = str(self.folder / f"config-{name}")
        log, started, workers = self.folder / f"{name}.log", time.perf_counter(), set()
        with log.open("w") as stderr:
            process = psutil.Popen(
                [self.binary, "compare", *arguments.split(), *own.split()],
                cwd=self.folder,
                env=os.environ | variables,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
            )
            while process.poll() is None:
                with suppress(psutil.Error):
                    children = process.children()
                    workers |= {it.pid for it in children if "pairproof_providers" in it.cmdline()}
                time.sleep(0.5)
        # Random models may pass, regress or be inconclusive.
        demand(process.returncode in (0, 7, 8), f"`compare {arguments}`: {log.read_text()[-2000:]}")
        seconds = time.perf_counter() - started
        return Comparison(self.folder / f"out-{name}", log.read_text(), seconds, len(workers))


def demand(holds: object, failure: str) -> None:
    if not holds:
        raise AssertionError(failure)
