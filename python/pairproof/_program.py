"""Finding and running the `pairproof` program."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

#: The program gives its workers five seconds to stop.
STOPPING_SECONDS = 10


class Error(Exception):
    """Bad input, or a failure that left no result."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str

    def json(self) -> dict[str, Any]:
        answer: dict[str, Any] = json.loads(self.stdout)
        return answer


def find_program() -> Path:
    """The program that was installed with this package. PATH has no say."""
    site = Path(__file__).parents[1]
    # `pip install --target` puts it here, and records another place.
    places = [site / "bin/pairproof"]
    for distribution in metadata.distributions(name="pairproof", path=[str(site)]):
        files = [file for file in distribution.files or [] if file.name == "pairproof"]
        places += [Path(str(file.locate())) for file in files]
    for place in places:
        if place.is_file():
            return place.resolve()
    raise Error("the `pairproof` program is missing", "install the package again")


def program_environment() -> dict[str, str]:
    """Providers are found in this environment, even if nobody has activated it."""
    variables = dict(os.environ)
    path = variables.get("PATH", os.defpath)
    variables["PATH"] = f"{find_program().parent}{os.pathsep}{path}"
    if not variables.get("PAIRPROOF_PYTHON"):
        variables["PAIRPROOF_PYTHON"] = sys.executable
    return variables


def start(arguments: Sequence[str], **streams: Any) -> "subprocess.Popen[str]":
    variables = program_environment() | {"NO_COLOR": "1"}
    command = [str(find_program()), *arguments]
    try:
        return subprocess.Popen(command, env=variables, encoding="utf-8", **streams)
    except (OSError, ValueError) as cause:
        raise Error(f"`pairproof` could not be started: {cause}") from cause


def run(arguments: Sequence[str], results: Collection[int] = (0,), quiet: bool = False) -> Outcome:
    """Runs a command to its end. Any exit code but those of `results` raises an `Error`."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as stdout:
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": subprocess.PIPE}
        with start(arguments, errors="replace", **streams) as process:
            try:
                complaint = _show_progress(process.stderr or [], quiet)
                status = process.wait()
            except BaseException:
                stop(process)
                raise
        stdout.seek(0)
        printed = stdout.read()
    if status not in results:
        raise failure(complaint, status)
    return Outcome(status, printed)


def stop(process: "subprocess.Popen[str]") -> None:
    """Asks the program to stop its workers, and waits until it has."""
    process.terminate()
    try:
        process.wait(STOPPING_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def failure(lines: Iterable[str], status: int | None) -> Error:
    """The error that these lines of stderr tell of."""
    message: list[str] = []
    hints: list[str] = []
    for line in map(str.rstrip, lines):
        # The parser of flags ends with the usage of the command line.
        if line.startswith(("Usage:", "For more information")):
            break
        if line.startswith(("hint: ", "  tip: ")):
            hints.append(line.split(": ", 1)[1])
        elif line:
            message.append(line.removeprefix("error: "))
    fallback = f"`pairproof` ended with status {status}"
    return Error("\n".join(message) or fallback, "\n".join(dict.fromkeys(hints)) or None)


def _show_progress(lines: Iterable[str], quiet: bool) -> list[str]:
    """Passes lines on until the first error, and returns those from there."""
    complaint: list[str] = []
    for line in lines:
        if complaint or line.startswith("error: "):
            complaint.append(line)
        elif not quiet:
            # A notebook shows `sys.stderr`, and not what a child writes to its descriptor.
            print(line, end="", file=sys.stderr, flush=True)
    return complaint
