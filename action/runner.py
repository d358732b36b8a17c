"""What a step reads from GitHub's runner, and what it tells it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "").strip()


def given_lines(name: str) -> list[str]:
    return [line.strip() for line in given(name).splitlines() if line.strip()]


def temporary(name: str) -> Path:
    return Path(os.environ["RUNNER_TEMP"], name)


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        print(text, file=file)


def set_output(name: str, value: object) -> None:
    end = secrets.token_hex()
    append("GITHUB_OUTPUT", f"{name}<<{end}\n{value}\n{end}")


def annotate(level: str, text: str) -> None:
    escaped = text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=Pairproof::{escaped}", flush=True)


@contextmanager
def commands_stopped() -> Iterator[None]:
    """The runner obeys some lines of a log, and a model's answer could be such a line."""
    token = secrets.token_hex()
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"::{token}::", flush=True)
