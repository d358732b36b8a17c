"""Speaks the provider protocol as the provider that the one argument names."""

import importlib
import os
import sys

from .protocol import serve

# Before any library is imported: whatever they print, from Python or from C, goes to stderr.
replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
os.dup2(2, 1)
os.environ.update(
    HF_HUB_OFFLINE="1", HF_HUB_DISABLE_PROGRESS_BARS="1", HF_HUB_DISABLE_TELEMETRY="1"
)
serve(importlib.import_module(f".{sys.argv[1]}", __package__).Provider(), sys.stdin.buffer, replies)
