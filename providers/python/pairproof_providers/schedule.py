"""Which tokens go through a model together, and which need not go at all.

Sequences are taken in sorted order, which walks their prefix tree depth first. Each shares all that
it can with the one before it, and borrows that one's cache slots.
"""

from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np

from .budget import Budget
from .text import Encoded


@dataclass(eq=False)
class Sequence:
    """A record that has started."""

    record: Encoded
    tokens: "array[int]"
    #: A cache slot for each token, and for each that may be appended.
    slots: Any
    #: The positions in the current pass. Those before them are in the cache.
    start: int
    stop: int

    @property
    def is_fed(self) -> bool:
        """Whether the current pass has its last token."""
        return self.stop == len(self.tokens)


class Schedule:
    """The passes over some records, each of which may grow by `growth` generated tokens."""

    def __init__(self, records: list[Encoded], growth: int, budget: Budget) -> None:
        fed = (array("i", it.fed) for it in records)
        #: The records that have not started, the next one last.
        self.waiting = sorted(zip(fed, records, strict=True), key=lambda it: it[0].tobytes())[::-1]
        self.active: list[Sequence] = []
        self.growth, self.budget = growth, budget
        #: The tokens and slots of the sequence that started last.
        self.previous: tuple[Any, Any] = (np.empty(0, int), np.empty(0, int))
        sizes = sorted(len(tokens) + growth for tokens, _ in self.waiting)
        wanted = max(sizes[-1], budget.cached) if growth else sizes[-1] + budget.scored
        self.slots = Slots(min(wanted, sum(sizes[-budget.rows :])))

    def next_pass(self) -> list[Sequence]:
        """The sequences that have tokens in the next pass. There are none when all is done."""
        # Earlier sequences take their room first, so a borrowed slot is filled before it is read.
        room, count = self.budget.scored, 0
        while room and (count < len(self.active) or self.start_next()):
            sequence = self.active[count]
            sequence.start = sequence.stop
            sequence.stop = min(len(sequence.tokens), sequence.start + room)
            room -= sequence.stop - sequence.start
            count += 1
        return self.active[:count]

    def finish(self, sequences: list[Sequence]) -> None:
        """Ends these sequences, and frees the slots that no other needs."""
        ended = set(sequences)
        self.active = [it for it in self.active if it not in ended]
        for sequence in sequences:
            self.slots.release(sequence.slots)

    def start_next(self) -> bool:
        if not self.waiting or len(self.active) >= self.budget.rows:
            return False
        tokens, record = self.waiting[-1]
        own, (before, slots) = np.array(tokens), self.previous
        # The prompt's last token is fed in any case, for its prediction.
        shared = min(common_length(own, before), len(record.prompt) - 1)
        self.slots.release(slots[shared:])
        self.previous = (before[:shared], slots[:shared])
        needed = len(tokens) + self.growth - shared
        if needed > len(self.slots.free):
            return False
        slots = np.concatenate([slots[:shared], self.slots.take(needed)])
        self.slots.users[slots] += 1
        self.previous = (own, slots)
        self.active.append(Sequence(record, tokens, slots, shared, shared))
        self.waiting.pop()
        return True


class Slots:
    """The cache's slots, counted by how many sequences use each."""

    def __init__(self, count: int) -> None:
        self.users = np.zeros(count, np.int32)
        self.free = list(range(count))[::-1]

    def take(self, count: int) -> Any:
        taken = np.array(self.free[: -count - 1 : -1])
        del self.free[-count:]
        self.users[taken] = 1
        return taken

    def release(self, slots: Any) -> None:
        self.users[slots] -= 1
        self.free += slots[self.users[slots] == 0][::-1].tolist()


def common_length(one: Any, other: Any) -> int:
    """For how long two arrays begin alike."""
    length = min(len(one), len(other))
    differences = np.flatnonzero(one[:length] != other[:length])
    return int(differences[0]) if len(differences) else length
