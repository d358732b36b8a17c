"""These tests need the wheel to be installed. `.ci/run` runs them in a new environment."""

import subprocess

import pairproof
import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("PAIRPROOF_CACHE", str(tmp_path / "store"))


@pytest.fixture
def program():
    """Runs the command line, and returns what it prints."""

    def run(*arguments):
        command = [pairproof.find_program(), *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    return run


@pytest.fixture
def scores():
    """400 results, of which so many are wrong."""
    return lambda wrong: [{"id": f"q{at}", "score": int(at >= wrong)} for at in range(400)]
