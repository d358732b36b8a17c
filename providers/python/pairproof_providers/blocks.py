"""Cutting one pass's attention into few calls of a kernel that takes rectangles.

A block is some neighbouring sequences, whose queries meet all of their keys under one mask. A stack
is blocks of about one size, padded to be a batch. Only attention is padded, and no other layer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from .budget import Budget
from .schedule import Sequence, common_length

#: Fetching a key from the cache costs as much as meeting it with so many queries.
FETCH = 32
#: The most queries of a block that needs a mask, which bounds the mask's size.
MOST_QUERIES = 1024
#: Kernels want a mask's rows to be aligned.
ALIGNMENT = 16


class Member(NamedTuple):
    """A sequence's positions from `start` on, which are the pass's rows from `row` on."""

    slots: Any
    start: int
    row: int
    #: How many of its slots the member before it in the block has too.
    shared: int = 0


@dataclass
class Block:
    members: list[Member]
    queries: int
    keys: int

    @property
    def is_square(self) -> bool:
        """Whether to give every key a query, so that the kernel for causal masks can be used."""
        return len(self.members) == 1 and 2 * self.queries > self.keys


@dataclass
class Stack:
    """The indexes that one call needs, with a row for each block."""

    is_square: bool
    #: For each query: its row in the pass, the row for its result, its position, and its member.
    queries: Any
    #: For each key: its slot, its position, and the first and last member that has it.
    keys: Any


def stacks(sequences: list[Sequence], budget: Budget) -> list[Stack]:
    """The calls for one pass. The results of padding go to one row past the pass's last."""
    spare_row = sum(it.stop - it.start for it in sequences)

    def kind(block: Block) -> tuple[bool, int]:
        return block.is_square, 0 if block.is_square else (block.queries + FETCH).bit_length()

    ordered = sorted(blocks(sequences), key=lambda it: (kind(it), -it.keys))
    groups = (list(group) for _, group in groupby(ordered, kind))
    return [stack(it, spare_row) for group in groups for it in of_like_size(group, budget)]


def cost(queries: int, keys: int) -> int:
    return (queries + FETCH) * keys


def blocks(sequences: list[Sequence]) -> list[Block]:
    """A sequence joins the block before it if they share enough for that to be less work."""
    found: list[Block] = []
    for member in members(sequences):
        own = Block([member], len(member.slots) - member.start, len(member.slots))
        if found and (last := found[-1]).queries + own.queries <= MOST_QUERIES:
            shared = common_length(member.slots, last.members[-1].slots)
            queries, keys = last.queries + own.queries, last.keys + own.keys - shared
            if cost(queries, keys) <= cost(last.queries, last.keys) + cost(own.queries, own.keys):
                last.members.append(member._replace(shared=shared))
                last.queries, last.keys = queries, keys
                continue
        found.append(own)
    return found


def members(sequences: list[Sequence]) -> Iterator[Member]:
    row = 0
    for it in sequences:
        step = it.stop if 2 * it.start < it.stop else MOST_QUERIES
        for start in range(it.start, it.stop, step):
            yield Member(it.slots[: min(start + step, it.stop)], start, row + start - it.start)
        row += it.stop - it.start


def of_like_size(ordered: list[Block], budget: Budget) -> Iterator[list[Block]]:
    """Blocks with ever fewer keys, cut where padding costs more than a call, or memory is full."""
    group: list[Block] = []
    padding = 0
    for block in ordered:
        if group:
            padded = cost(block.queries, group[0].keys)
            padding += padded - cost(block.queries, block.keys)
            is_full = (len(group) + 1) * padded > budget.scored * MOST_QUERIES
            if is_full or padding > budget.pairs_per_call:
                yield group
                group, padding = [], 0
        group.append(block)
    yield group


def stack(group: list[Block], spare_row: int) -> Stack:
    is_square = group[0].is_square
    width = -(-group[0].keys // ALIGNMENT) * ALIGNMENT
    height = width if is_square else max(block.queries for block in group)
    queries, keys = np.zeros((4, len(group), height), int), np.zeros((4, len(group), width), int)
    queries[1], keys[3] = spare_row, -1
    counting = np.arange(max(width, spare_row))
    for at, block in enumerate(group):
        query_at = block.members[0].start if is_square else 0
        key_at, path = 0, counting[:0]
        for number, (slots, start, row, shared) in enumerate(block.members):
            new = slice(key_at, key_at + len(slots) - shared)
            keys[0, at, new] = slots[shared:]
            keys[1, at, new] = counting[shared : len(slots)]
            keys[2, at, new] = number
            path = np.concatenate([path[:shared], counting[new]])
            keys[3, at, path] = number
            own = slice(query_at, query_at + len(slots) - start)
            queries[:2, at, own] = counting[row : row + len(slots) - start]
            queries[2, at, own] = counting[start : len(slots)]
            queries[3, at, own] = number
            key_at, query_at = new.stop, own.stop
    return Stack(is_square, queries, keys)
