"""lm-eval as a peer, in f32 and at its default precision."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from measure import Bench, Run, demand, row


@dataclass(frozen=True)
class Work:
    name: str
    records: list[Any]
    """Each has a `prompt` and its `targets`."""
    batch_sizes: list[int]
    new_tokens: int = 0


def beside_lm_eval(
    bench: Bench, work: Work, ours: Run, results: list[Any], notes: str = ""
) -> None:
    """Prints a row for each precision. `results` has each record's answer, or its likelihoods."""
    compare = answers if work.new_tokens else likelihoods
    theirs, name = run(bench, work, "float32", 1)
    agreement = compare(results, theirs.answer()["result"], is_exact=True)
    row(work.name, ours, name, theirs, "; ".join(filter(None, [agreement, notes])))

    step = bench.options.default_step
    theirs, name = run(bench, work, "auto", step)
    agreement = compare(results[::step], theirs.answer()["result"], is_exact=False)
    row(work.name, ours, f"{name}, its default", theirs, agreement)


def run(bench: Bench, work: Work, dtype: str, step: int) -> tuple[Run, str]:
    """At the batch size that is fastest on the first few. A sample's time is scaled by its text."""
    sample = work.records[::step]
    bench.write_lines("peer.jsonl", sample)
    arguments = ["lm_eval_scores.py", bench.options.model, "peer.jsonl", dtype, work.new_tokens]
    command = list(map(str, arguments))
    best = bench.peer(*command, *work.batch_sizes).answer()["batch_size"]
    timed = bench.peer(*command, best).self_timed()
    scale = len(str(work.records)) / len(str(sample))
    name = f"lm-eval in {timed.answer()['dtype'].removeprefix('torch.')} at batch size {best}"
    return replace(timed, seconds=timed.seconds * scale), name


def likelihoods(ours: list[Any], theirs: list[Any], is_exact: bool) -> str:
    records = list(zip(ours, theirs, strict=True))
    pairs = [pair for both in records for pair in zip(*both, strict=True)]
    worst = max(abs(own / other - 1) for own, other in pairs)
    demand(worst <= 1e-4 or not is_exact, f"a log-likelihood differs by {worst:.1e} of itself")
    error = f"scores differ by {fmean(abs(own - other) for own, other in pairs):.1g} nats"
    flips = sum(own.index(max(own)) != other.index(max(other)) for own, other in records)
    return f"{error}, and {flips} of {len(records)} picks" if len(pairs) > len(records) else error


def answers(ours: list[Any], theirs: list[Any], is_exact: bool) -> str:
    same = sum(own == other for own, other in zip(ours, theirs, strict=True))
    # Where two tokens nearly tie, rounding can choose either.
    demand(same >= 0.95 * len(ours) or not is_exact, f"only {same} answers are the same")
    return f"{len(ours) - same} of {len(ours)} answers differ"
