"""One `decision make --stream` process, which answers a line with a line."""

import os
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ._program import failure, start


class Stream:
    """It is started when first asked, and again after a failure or a fork."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._folder = Path.cwd()
        self._begin()

    def _begin(self) -> None:
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._process: _Process | None = None

    def ask(self, line: str) -> tuple[str, list[str]]:
        """The answer, and the lines of stderr that came with it."""
        # After a fork, the process is the parent's, and so may the lock be.
        if self._owner != os.getpid():
            self._begin()
        with self._lock:
            if self._process is None:
                self._process = _Process(self._arguments, self._folder)
            try:
                return self._process.ask(line)
            except BaseException:
                # An answer may be left unread, and the next question would take it for its own.
                self._process.end()
                self._process = None
                raise

    def close(self) -> None:
        with self._lock:
            if self._process:
                self._process.end()
            self._process = None


class _Process:
    def __init__(self, arguments: Sequence[str], folder: Path) -> None:
        descriptor, path = tempfile.mkstemp(prefix="pairproof-")
        try:
            self._log = open(path, encoding="utf-8", errors="replace")  # noqa: SIM115
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            # In a session of its own, it outlives a Ctrl-C that the caller handles.
            self._child = start(
                arguments, stderr=descriptor, cwd=folder, start_new_session=True, **pipes
            )
        finally:
            os.close(descriptor)
            os.remove(path)
        self.end = weakref.finalize(self, _end, self._child, self._log.close, os.getpid())

    def ask(self, line: str) -> tuple[str, list[str]]:
        assert self._child.stdin and self._child.stdout
        with suppress(BrokenPipeError):
            print(line, file=self._child.stdin, flush=True)
        answer = self._child.stdout.readline()
        if not answer.endswith("\n"):
            status = self._child.wait()
            raise failure(self._log.readlines(), status)
        return answer, self._log.readlines()


def _end(child: "subprocess.Popen[str]", close_log: Callable[[], None], parent: int) -> None:
    close_log()
    # After a fork, the process is still the parent's.
    if os.getpid() == parent:
        child.kill()
        with suppress(BrokenPipeError), child:
            pass
