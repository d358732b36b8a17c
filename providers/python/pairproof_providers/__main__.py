"""Speaks the provider protocol as the provider that the one argument names."""

import gc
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
provider = importlib.import_module(f".{sys.argv[1]}", __package__).Provider()
# The libraries' millions of objects would otherwise be searched for garbage again and again.
gc.freeze()
# A job of sketches is one line of many megabytes.
serve(provider, os.fdopen(0, "rb", buffering=1 << 20), replies)
