"""How much goes into one batch, and finding out how much fits."""

import gc
from collections.abc import Callable
from dataclasses import dataclass

import torch

from .protocol import Failure, Json, Report, setting
from .text import Encoded

BATCH_SIZE = 64
#: How many tokens' cache takes as much memory as one token's logits.
CACHED_PER_SCORED = 16


@dataclass(frozen=True)
class Budget:
    """The most that a batch holds, padding included. A record that is larger runs alone."""

    rows: int
    #: The tokens whose logits exist at once.
    scored: int

    @classmethod
    def of(cls, job: Json, device: str) -> "Budget":
        """What is tried first."""
        return cls(setting(job, "batch_size", BATCH_SIZE), 1024 if device == "cpu" else 8192)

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
            if budget.rows == 1:
                raise Failure(
                    "the GPU has too little memory left for even one record",
                    "name more GPUs, as in `--device cuda:0,1`, or use fewer `--shots`",
                ) from None
        # Only now is the exception gone, which held the batch's tensors.
        gc.collect()
        torch.cuda.empty_cache()
        budget = Budget(budget.rows // 2, max(budget.scored // 2, 1))
