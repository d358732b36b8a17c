"""Did this model change regress? Prove it.

    result = pairproof.compare("base/", "tuned/", data="records.jsonl")
    result.assert_pass()

Each function runs the `pairproof` program that this package carries. Its keyword arguments are
the flags of that command, so `--slice-by` is `slice_by`.
"""

from ._comparison import Comparison, ComparisonWarning, compare
from ._decisions import Decision, Gate, Refused
from ._evidence import Release, Verification, anchors, gate, verify
from ._options import AnchorsOptions, CompareOptions, GateOptions, VerifyOptions
from ._program import Error, find_program

__all__ = [
    "AnchorsOptions",
    "CompareOptions",
    "Comparison",
    "ComparisonWarning",
    "Decision",
    "Error",
    "Gate",
    "GateOptions",
    "Refused",
    "Release",
    "Verification",
    "VerifyOptions",
    "anchors",
    "compare",
    "find_program",
    "gate",
    "verify",
]
