"""Evidence on made-up results: beside `invarlock`, and at two sizes. Whole commands are timed."""

import hashlib
import json
import random
import shutil
import sys
from pathlib import Path
from typing import Any

from measure import Bench, Run, demand, duration, row

NAMES = {"exact": "native, exact match", "nll": "native, NLL", "captured": "captured, NLL"}
# Enough to last for seconds, as the reference's one run does: a shared machine's pace wanders.
REPEATS = 21


class Request:
    """A request with so many records, and the commands on it."""

    def __init__(self, bench: Bench, kind: str, records: int) -> None:
        self.bench, self.root = bench, bench.folder / f"{kind}-{records}"
        if kind == "captured":
            write_captured(bench, self.root, records)
        else:
            bench.run(bench.helper, "request", self.root, records, kind)
        self.keys, self.trust, self.receipt, self.page = (
            Path(f"{self.root}-{name}") for name in ["keys", "trust", "receipt.json", "report.html"]
        )
        self.request, self.pack = self.root / "request.yaml", self.root / "artifacts/evidence"
        bench.run(bench.pairproof, "evaluate", "--keygen", self.keys)
        flags = ["--signer", self.keys / "public.pem", "--out", self.trust]
        flags += ["--policy", self.root / "policy.json"]
        bench.run(bench.pairproof, "anchors", self.request, *flags)

    def run(self, program: Path, command: str) -> tuple[Run, bytes]:
        """Also returns what it wrote: of a pack, the manifest that binds every other file."""
        if command == "evaluate":
            shutil.rmtree(self.pack, ignore_errors=True)
        profile = ["--trust-profile", self.trust / "trust.json"]
        arguments, written = {
            "evaluate": ([self.request, "--signing-key", self.keys / "private.pem"], None),
            "verify": ([self.pack, *profile, "--receipt", self.receipt], self.receipt),
            "report": ([self.pack, "--html", self.page], self.page),
        }[command]
        if written:
            written.unlink(missing_ok=True)
        run = self.bench.run(program, command, *arguments)
        return run, (written or self.pack / "manifest.json").read_bytes()

    def median(self, command: str) -> tuple[Run, bytes]:
        runs = [self.run(self.bench.pairproof, command) for _ in range(REPEATS)]
        return sorted(runs, key=lambda run: run[0].seconds)[REPEATS // 2]


def against_the_reference(bench: Bench) -> None:
    reference = Path(shutil.which("invarlock") or Path(sys.executable).with_name("invarlock"))
    for kind, records in [("exact", 10_000), ("nll", 10_000), ("captured", 5_000)]:
        request = Request(bench, kind, records)
        for command, product in [("evaluate", "pack"), ("verify", "receipt")]:
            work = f"`{command}`, {NAMES[kind]}, {records:,} records"
            ours, our_bytes = request.median(command)
            theirs, their_bytes = request.run(reference, command)
            demand(our_bytes == their_bytes, f"{work}: the {product}")
            row(work, ours, "`invarlock`", theirs, f"The same {product}, byte for byte")


def growth(bench: Bench) -> None:
    print("\n| Work | Records | Time | Memory | Ten times the records |\n|---|---|---|---|---|")
    for kind, records in [("exact", 10_000), ("nll", 10_000), ("captured", 50_000)]:
        requests = [Request(bench, kind, count) for count in (records // 10, records)]
        for command in ["evaluate", "verify", "report"]:
            few, many = (request.median(command)[0] for request in requests)
            time, memory = many.seconds / few.seconds, many.mebibytes / few.mebibytes
            print(
                f"| `{command}`, {NAMES[kind]} | {records // 10:,} → {records:,}",
                f"| {duration(few.seconds)} → {duration(many.seconds)}",
                f"| {few.mebibytes:.0f} → {many.mebibytes:.0f} MiB",
                f"| {time:.1f} times the time, {memory:.1f} times the memory |",
                flush=True,
            )


def write_captured(bench: Bench, root: Path, records: int) -> None:
    """The example request, with likelihoods in place of its results."""
    bench.run(bench.pairproof, "evaluate", "--init", root)
    shared, tokenizer = digest("settings"), digest("tokenizer")
    for side in ["baseline", "subject"]:
        path, noise = root / f"inputs/{side}.json", random.Random(side)
        run = json.loads(path.read_text())
        blank, run["records"] = run["records"][0] | {"output": None, "metadata": {}}, []
        for at in range(records):
            prompt, expected = f"{at} + 1 =", f" {at + 1}"
            likelihood = {key: run[key] for key in ["artifact_digest", "source"]} | {
                "basis": "reference_continuation",
                "configuration_digest": shared,
                "input_digest": digest(prompt),
                "logprob_sum": -2 - at % 97 / 31 - noise.random(),
                "reference_digest": digest(expected),
                "token_count": 2,
                "tokenizer_digest": tokenizer,
                "utf8_byte_count": len(expected),
            }
            case = {"id": f"sum-{at}", "input": prompt, "expected": expected}
            run["records"].append(blank | case | {"likelihood": likelihood})
        path.write_text(json.dumps(run))
    binding = {f"{side}_tokenizer_digest": tokenizer for side in ["baseline", "subject"]}
    metric = {
        "name": "nll",
        "kind": "normalized_nll_per_utf8_byte",
        "configuration": binding | {"configuration_digest": shared},
        "aggregation": "mean",
        "direction": "lower",
        "unit": "nats_per_utf8_byte",
        "minimum_count": 1,
        "maximum_interval_width": 1,
        "ratio_max": 1.05,
    }
    policy = json.loads((root / "policy.json").read_text()) | {"metrics": [metric], "slices": []}
    (root / "policy.json").write_text(json.dumps(policy))


def digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(f"{json.dumps(value)}\n".encode()).hexdigest()
