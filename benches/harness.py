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
    step: int = 1
    """lm-eval is timed on every Nth record, where all would take too long."""


@dataclass(frozen=True)
class Side:
    """One of Pairproof's ways to do the work."""

    provider: str
    precision: str
    run: Run
    results: list[Any]
    """Each record's answer, or its likelihoods."""
    notes: str = ""


def beside_lm_eval(bench: Bench, work: Work, sides: list[Side]) -> None:
    """Prints a row for each side beside lm-eval's default, and for each in f32 beside its f32."""
    compare = answers if work.new_tokens else likelihoods
    step = bench.options.step * work.step
    for dtype in ("float32", "auto"):
        theirs, name = run(bench, work, dtype, step)
        is_exact = dtype == "float32"
        for side in (it for it in sides if it.precision == "f32" or not is_exact):
            agreement = compare(side.results[::step], theirs.answer()["result"], is_exact)
            notes = "; ".join(filter(None, [agreement, side.notes if is_exact else ""]))
            row(
                f"{work.name}, `{side.provider}` in {side.precision}", side.run, name, theirs, notes
            )


def run(bench: Bench, work: Work, dtype: str, step: int) -> tuple[Run, str]:
    """At the batch size that is fastest on the first few. A sample's time is scaled by its text."""
    sample = work.records[::step]
    bench.write_lines("peer.jsonl", sample)
    arguments = ["lm_eval_scores.py", bench.options.model, "peer.jsonl", dtype, work.new_tokens]
    command = list(map(str, arguments))
    [best, *others] = work.batch_sizes
    if others:
        best = bench.peer(*command, best, *others).answer()["batch_size"]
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
