"""Decisions, beside `arvis`. Both are timed as libraries, over the calls of one second."""

import json

from measure import Bench, demand, row

RISK = 0.6


def against_the_reference(bench: Bench) -> None:
    asked = {"actor": "agent", "action": {"name": "act"}, "facts": {"risk": RISK}}
    (bench.folder / "input.json").write_text(json.dumps(asked))
    command = ["decision", "make", "input.json", "--rules", "risk"]
    envelope = bench.run(bench.pairproof, *command, statuses=(8,)).answer()
    (bench.folder / "ir.json").write_text(envelope["serialized"])
    size = f"{len(envelope['serialized']) / 1000:.1f} KB"
    for work, call, argument, result in [
        (f"Normalize, validate, serialize and hash a {size} IR", "seal", "ir.json", "hash"),
        ("One decision by declared risk", "decide", RISK, "verdict"),
        ("Its replay", "replay", RISK, "verdict"),
    ]:
        ours = bench.run(bench.helper, call, argument).self_timed()
        theirs = bench.peer("arvis_timing.py", call, argument).self_timed()
        demand(ours.answer()["result"] == theirs.answer()["result"], f"{work}: the {result}")
        row(work, ours, "`arvis`", theirs, f"The same {result}")
