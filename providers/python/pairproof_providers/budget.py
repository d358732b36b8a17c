"""How much goes into one batch, and finding out how much fits."""

import gc
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from .protocol import Failure, Json, Report, setting
from .text import Encoded

#: How many tokens' cache takes as much memory as one token's logits.
CACHED_PER_SCORED = 16


@dataclass(frozen=True)
class Budget:
    """The most that a batch holds, padding included."""

    #: The records that have started and not finished.
    rows: int
    #: The tokens whose logits exist at once.
    scored: int
    #: The pairs of a query and a key that cost as much as one more call of the attention kernel.
    pairs_per_call: int

    @classmethod
    def of(cls, job: Json, device: str) -> "Budget":
        """The budget that is tried first."""
        usual = cls(64, 1024, 1 << 14) if device == "cpu" else cls(512, 8192, 1 << 20)
        return replace(usual, rows=setting(job, "batch_size", usual.rows))

    @property
    def cached(self) -> int:
        """The tokens whose cache exists at once."""
        return self.scored * CACHED_PER_SCORED


def within_memory(
    budget: Budget,
    records: list[Encoded],
    work: Callable[[Budget, list[Encoded], Report], None],
    report: Report,
) -> None:
    """Whenever a GPU runs out of memory, goes on with batches of half the size."""
    finished: set[str] = set()

    def note(outcomes: list[Json]) -> None:
        finished.update(outcome["id"] for outcome in outcomes)
        report(outcomes)

    while pending := [record for record in records if record.id not in finished]:
        try:
            work(budget, pending, note)
            return
        except torch.OutOfMemoryError:
            if budget.rows == 1 and budget.scored <= 16:
                raise Failure(
                    "the GPU has too little memory left for even one record",
                    "name more GPUs, as in `--device cuda:0,1`, or use fewer `--shots`",
                ) from None
        # Only now is the exception gone, which held the batch's tensors.
        gc.collect()
        torch.cuda.empty_cache()
        budget = replace(budget, rows=max(budget.rows // 2, 1), scored=max(budget.scored // 2, 1))
