"""A GPU's kernels, in Triton. Each reads its inputs once, and does its arithmetic in f32."""

from typing import Any

import torch
import triton
import triton.language as tl

#: How many numbers one program of a simple kernel takes.
AT_ONCE = 4096
#: How many keys a tile of queries meets at once.
KEYS_AT_ONCE = 64


def gated(gate: Any, up: Any, dtype: torch.dtype) -> Any:
    """`silu(gate) * up`, in this type."""
    result = torch.empty(gate.shape, dtype=dtype, device=gate.device)
    grid = (triton.cdiv(gate.numel(), AT_ONCE),)
    with torch.cuda.device_of(gate):
        gate_kernel[grid](gate.contiguous(), up.contiguous(), result, gate.numel(), AT_ONCE)
    return result


@triton.jit  # type: ignore[untyped-decorator]
def gate_kernel(
    gate: tl.tensor, up: tl.tensor, result: tl.tensor, count: tl.tensor, WIDTH: tl.constexpr
) -> None:
    at = tl.program_id(0).to(tl.int64) * WIDTH + tl.arange(0, WIDTH)
    opening = tl.load(gate + at, at < count).to(tl.float32)
    product = opening * tl.sigmoid(opening) * tl.load(up + at, at < count)
    tl.store(result + at, product, at < count)


def rotated(states: Any, cos: Any, sin: Any) -> Any:
    """`[tokens, heads, size]`, with each head's two halves turned by `[tokens, size]`."""
    tokens, heads, size = states.shape
    result = states.new_empty(states.shape)
    parts = (it.contiguous() for it in (states, cos, sin))
    with torch.cuda.device_of(states):
        rotation_kernel[(tokens,)](*parts, result, heads, size, padded(heads), padded(size // 2))
    return result


@triton.jit  # type: ignore[untyped-decorator]
def rotation_kernel(
    states: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    result: tl.tensor,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    token, half = tl.program_id(0).to(tl.int64), SIZE // 2
    head, column = tl.arange(0, HEIGHT)[:, None], tl.arange(0, WIDTH)[None, :]
    at, is_real = (token * HEADS + head) * SIZE + column, (head < HEADS) & (column < half)
    low, high = tl.load(states + at, is_real), tl.load(states + at + half, is_real)
    angle, has_angle = token * SIZE + column, column < half
    turned = low * tl.load(cos + angle, has_angle) - high * tl.load(sin + angle, has_angle)
    tl.store(result + at, turned, is_real)
    angle += half
    turned = high * tl.load(cos + angle, has_angle) + low * tl.load(sin + angle, has_angle)
    tl.store(result + at + half, turned, is_real)


def by_blocks(logits: Any, block: int, highest: Any = None) -> Any:
    """Each block's maximum or, given each row's `highest`, its sum of `exp(logit - highest)`."""
    rows, width = logits.shape
    blocks, together = triton.cdiv(width, block), AT_ONCE // block
    result = logits.new_empty(rows, blocks)
    grid = (rows, triton.cdiv(blocks, together))
    with torch.cuda.device_of(logits):
        blocks_kernel[grid](logits, highest, result, width, logits.stride(0), together, block)
    return result


@triton.jit  # type: ignore[untyped-decorator]
def blocks_kernel(
    logits: tl.tensor,
    highest: tl.tensor,
    result: tl.tensor,
    width: tl.tensor,
    stride: tl.tensor,
    TOGETHER: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row, blocks = tl.program_id(0).to(tl.int64), tl.cdiv(width, BLOCK)
    block = tl.program_id(1) * TOGETHER + tl.arange(0, TOGETHER)
    token = block[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    found = tl.load(logits + row * stride + token, token < width, -float("inf"))
    if highest is None:
        reduced = tl.max(found, 1)
    else:
        reduced = tl.sum(tl.exp(found - tl.load(highest + row)), 1)
    tl.store(result + row * blocks + block, reduced, block < blocks)


def tile_height(group: int) -> int:
    """The rows of a tile of queries. A token has one for each head in a group that shares keys."""
    return max(padded(group), 64)


def attention(
    query: Any, keys: Any, values: Any, tables: list[Any], scale: float, cap: Any, sinks: Any
) -> Any:
    """Causal attention of `[tokens, heads, size]` over a cache of `[slots, heads, size]`.

    The tables are the tiles, all sequences' slots, and the first position that each query sees.
    A tile is its first row, its number of rows, its first position, and where its slots begin.
    """
    tokens, heads, size = query.shape
    shared_heads, value_size = values.shape[1:]
    group = heads // shared_heads
    result = values.new_empty(tokens, heads, value_size)
    shape = (heads, group, size, value_size, padded(size), padded(value_size), tile_height(group))
    with torch.cuda.device_of(query):
        attention_kernel[len(tables[0]), shared_heads](
            *(query.contiguous(), keys, values, result, *tables, sinks, scale, cap),
            *(*shape, KEYS_AT_ONCE),
            num_stages=2 if size <= 128 else 1,
        )
    return result


@triton.jit  # type: ignore[untyped-decorator]
def attention_kernel(
    query: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    result: tl.tensor,
    tiles: tl.tensor,
    slots: tl.tensor,
    firsts: tl.tensor,
    sinks: tl.tensor,
    scale: tl.tensor,
    CAP: tl.constexpr,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    SIZE: tl.constexpr,
    VALUE_SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
    HEIGHT: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    tile, shared_head = tiles + 4 * tl.program_id(0), tl.program_id(1)
    row, count, start = tl.load(tile), tl.load(tile + 1), tl.load(tile + 2)
    slots += tl.load(tile + 3)
    token = tl.arange(0, HEIGHT) // GROUP
    head, is_real = shared_head * GROUP + tl.arange(0, HEIGHT) % GROUP, token < count
    own = ((row + token).to(tl.int64) * HEADS + head)[:, None]
    column, value_column = tl.arange(0, WIDTH)[None, :], tl.arange(0, VALUE_WIDTH)[None, :]
    asked = tl.load(query + own * SIZE + column, is_real[:, None] & (column < SIZE), 0.0)
    asked = asked.to(keys.dtype.element_ty)
    first, last = tl.load(firsts + row + token, is_real, 0)[:, None], (start + token)[:, None]

    # The softmax is summed as the keys go by, relative to the highest score so far.
    if sinks is None:
        highest, total = tl.full([HEIGHT], -1e30, tl.float32), tl.zeros([HEIGHT], tl.float32)
    else:
        highest, total = tl.load(sinks + head).to(tl.float32), tl.full([HEIGHT], 1.0, tl.float32)
    summed = tl.zeros([HEIGHT, VALUE_WIDTH], tl.float32)
    for at in range(tl.load(firsts + row) // KEYS * KEYS, start + count, KEYS):
        position = at + tl.arange(0, KEYS)
        exists = position < start + count
        slot = tl.load(slots + position, exists, 0).to(tl.int64)
        place = (slot * (HEADS // GROUP) + shared_head)[:, None]
        key = tl.load(keys + place * SIZE + column, exists[:, None] & (column < SIZE), 0.0)
        scores = tl.dot(asked, tl.trans(key)) * scale
        if CAP is not None:
            scores = CAP * (2 * tl.sigmoid(scores * (2 / CAP)) - 1)
        is_seen = (first <= position[None, :]) & (position[None, :] <= last)
        scores = tl.where(is_seen, scores, -float("inf"))
        raised = tl.maximum(highest, tl.max(scores, 1))
        weights, fading = tl.exp(scores - raised[:, None]), tl.exp(highest - raised)
        highest, total = raised, total * fading + tl.sum(weights, 1)
        has_value = exists[:, None] & (value_column < VALUE_SIZE)
        value = tl.load(values + place * VALUE_SIZE + value_column, has_value, 0.0)
        summed = tl.dot(weights.to(value.dtype), value, summed * fading[:, None])
    is_result = is_real[:, None] & (value_column < VALUE_SIZE)
    tl.store(result + own * VALUE_SIZE + value_column, summed / total[:, None], is_result)


def padded(count: int) -> int:
    """Triton's arrays have a power of two as each size, and its products need at least 16."""
    return max(1 << (count - 1).bit_length(), 16)
