"""What cutting a run into shards costs, apart from the scoring itself."""

import json
import os
import shutil
import statistics
from pathlib import Path

from measure import Bench, demand, duration

RECORDS = 50_000
# A provider that takes no time, so that all that is left is Pairproof's.
INSTANT = r"""#!/bin/bash
reply() { echo "{\"reply\":\"$1\",\"with\":$2}"; }
while read -r line; do
    case ${line::40} in
    *describe*) reply description '{"abi":1,"name":"now","version":"1","formats":["hf_snapshot"]}';;
    *identify*) reply identity "{\"tokenizer_sha256\":\"$(printf %064d 0)\"}" ;;
    *check*) reply plan {} ;;
    *) grep -o '"id":"[^"]*"' <<<"$line" | sed 's/.*/{&,"logprob_sum":-2.5,"token_count":1}/' |
        paste -d, - - - - - - - - - - | sed 's/,*$/]}/; s/^/{"reply":"outcomes","with":[/'
       echo '{"reply":"done"}' ;;
    esac
done
"""


def costs(bench: Bench) -> None:
    model = f"hf://{bench.options.model}"
    bench.run(bench.pairproof, "jobs", "write", model, model, "--limit", 5, "--out", "one")
    seconds = statistics.median(run_shard(bench, "one", index) for index in range(5))
    print(f"\nA shard of one record of {bench.options.model}: {duration(seconds)}.")

    write_inputs(bench.folder)
    os.environ["PATH"] += f"{os.pathsep}{bench.folder}"
    print(f"\n| Shards, of {RECORDS:,} records | Write | First shard | Last shard | Merge |")
    print("|---|---|---|---|---|")
    for count in [10, 100, 1000]:
        shutil.rmtree(bench.folder / "store")
        flags = ["--data", "data.jsonl", "--provider", "now", "--shards", count, "--out", count]
        write = bench.run(bench.pairproof, "jobs", "write", "old", "new", *flags)
        shards = [run_shard(bench, count, index) for index in range(count)]
        for index in range(count):
            run_shard(bench, count, index, "subject")
        merge = bench.run(bench.pairproof, "jobs", "merge", count, "--json")
        demand(json.loads(merge.stdout)["rows"][0]["count"] == RECORDS, "records were lost")
        cells = map(duration, [write.seconds, shards[0], shards[-1], merge.seconds])
        print(f"| {count:,} |", " | ".join(cells), f"in {merge.mebibytes:.0f} MiB |", flush=True)


def run_shard(bench: Bench, out: object, index: int, side: str = "baseline") -> float:
    return bench.run(bench.pairproof, "jobs", "run", out, "--side", side, "--index", index).seconds


def write_inputs(folder: Path) -> None:
    for model in ["old", "new"]:
        (folder / model).mkdir()
        (folder / model / "config.json").write_text(json.dumps({"name": model}))
    records = ({"prompt": f"{at} + 1 =", "expected": f" {at + 1}"} for at in range(RECORDS))
    (folder / "data.jsonl").write_text("".join(json.dumps(it) + "\n" for it in records))
    (folder / "pairproof-provider-now").write_text(INSTANT)
    (folder / "pairproof-provider-now").chmod(0o755)
