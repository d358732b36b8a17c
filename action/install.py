"""Installs Pairproof into an environment of its own. With `key`, names the cache of its wheel."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from runner import append, given, given_lines, set_output, temporary

SOURCE = Path(__file__).resolve().parents[1]
WHEEL_INPUTS = ["Cargo.*", "containers", "crates", "diagnostics", "examples", "providers", "py*"]


def source_key() -> str:
    # A wheel needs the C library that it was built with.
    digest = hashlib.sha256(os.environ.get("ImageOS", "").encode())  # noqa: SIM112
    tops = [top for pattern in WHEEL_INPUTS for top in SOURCE.glob(pattern)]
    for path in sorted(path for top in tops for path in [top, *top.rglob("*")] if path.is_file()):
        digest.update(f"{path.relative_to(SOURCE)}\0{path.stat().st_size}\0".encode())
        digest.update(path.read_bytes())
    return digest.hexdigest()


def install() -> None:
    environment = temporary("pairproof-environment")
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [str(environment / "bin/python"), "-m", "pip", "--quiet", "--disable-pip-version-check"]
    wheel = given("WHEEL")
    if not wheel:
        cache = temporary("pairproof-wheels")
        if not any(cache.glob("*.whl")):
            subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", cache, SOURCE], check=True)
        wheel = str(next(cache.glob("*.whl")))
    subprocess.run([*pip, "install", "--", wheel, *given_lines("PACKAGES")], check=True)

    # Later steps get the programs, and keep their own Python.
    links = temporary("pairproof-bin")
    links.mkdir(exist_ok=True)
    for program in environment.glob("bin/pairproof*"):
        (links / program.name).unlink(missing_ok=True)
        (links / program.name).symlink_to(program)
    append("GITHUB_PATH", str(links))


if __name__ == "__main__":
    if sys.argv[1:] == ["key"]:
        set_output("key", source_key())
    else:
        install()
