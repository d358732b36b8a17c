"""Sketches of a model's predictions, and another model's divergence from them."""

import base64
import hashlib
import json
from typing import Any

import numpy as np
import torch

from .protocol import Failure, Json, about
from .text import Codec, Encoded, fingerprint

KEPT, STEPS_PER_NAT, MOST_STEPS = 32, 1024, 65535
POSITION = np.dtype([("tokens", "<u4", 2 * KEPT), ("steps", "<u2", 2 * KEPT + 1)])
#: 2^64 over the golden ratio. Its multiples spread evenly.
GOLDEN = 0x9E3779B97F4A7C15
#: The most that a draw's ratio counts for, so that no rare draw swamps a record.
HIGHEST_RATIO = 20
#: By how many standard errors a record's draws must fall short for that to be no chance.
CLEARLY = 3
#: How many rows of logits are in f64 at once. Few enough stay in the processor's cache.
ROWS = 8
#: The most tokens that one character takes.
LONGEST_CHARACTER = 4


def known_tokens(tokenizer: Any, count: int) -> Json:
    """The first `count` tokens without padding, in a form that a GGUF file agrees with."""
    numbered = {number: name for name, number in tokenizer.get_vocab().items()}
    names = [numbered.get(it, "").replace("\u2581", " ") for it in range(count)]
    names = ["" if it in (f"[PAD{at}]", f"[EMPTY_{at}]") else it for at, it in enumerate(names)]
    while names and not names[-1]:
        names.pop()
    return {"size": len(names), "sha256": hashlib.sha256("\0".join(names).encode()).hexdigest()}


class Masses:
    """Rows of a softmax before its division, with the mass outside each row's head kept apart."""

    def __init__(self, logits: Any, head: Any) -> None:
        self.below = logits.double() - logits.amax(-1, keepdim=True)
        self.head = self.below.gather(1, head)
        self.others = self.below.exp().scatter_(1, head, 0.0)
        self.rest = self.others.sum(-1, keepdim=True)
        self.log_total = (self.rest + self.head.exp().sum(-1, keepdim=True)).log()

    def steps(self, draws: Any) -> Any:
        unused = self.head.new_full((len(draws), KEPT - self.head.shape[1]), -torch.inf)
        drawn = (self.below.gather(1, draws) - self.rest.log()).where(self.rest > 0, -torch.inf)
        parts = [self.head - self.log_total, unused, drawn, self.rest.log() - self.log_total]
        return (-torch.cat(parts, 1) * STEPS_PER_NAT).round().clamp(0, MOST_STEPS)


def sketch(record: Encoded, logits: Any, known: int) -> str:
    """The sketch of a target, from logits that begin where it does."""
    tokens, count = record.prompt + record.target, len(record.target)
    seed, first = int(fingerprint(tokens), 16), len(record.prompt) - 1
    bits = [(seed + GOLDEN * (first + at)) % 2**64 >> 11 for at in range(count)]
    offsets = torch.tensor(bits, dtype=torch.float64, device=logits.device)[:, None] / 2**53
    shares = (torch.arange(KEPT, device=logits.device) + offsets) / KEPT
    positions = np.zeros(count, POSITION)
    for start in range(0, count, ROWS):
        part = slice(start, min(start + ROWS, count))
        head = logits[part, :known].topk(min(KEPT, known)).indices
        masses = Masses(logits[part, :known], head)
        cumulative = masses.others.cumsum(-1)
        points = shares[part] * cumulative[:, -1:]
        draws = torch.searchsorted(cumulative, points, right=True).clamp(max=known - 1)
        positions["tokens"][part, : head.shape[1]] = head.cpu()
        positions["tokens"][part, KEPT:] = draws.cpu()
        positions["steps"][part] = masses.steps(draws).cpu()
    words = np.array([len(tokens), count, *tokens], "<u4")
    return base64.b64encode(words.tobytes() + positions.tobytes()).decode()


def follow(record: Json, codec: Codec, known: int) -> Encoded:
    """The tokens of the sketch that a record holds."""
    with about(record):
        data = base64.b64decode(record["target"])
        length, count = np.frombuffer(data, "<u4", 2).tolist()
        tokens = np.frombuffer(data, "<u4", length, 8).tolist()
        led = np.frombuffer(data, POSITION, count, 8 + 4 * length)
        if led["tokens"].max() >= known or max(tokens) >= codec.vocabulary:
            raise Failure("the baseline has tokens that this model lacks")
        if length > codec.context_length:
            raise Failure(
                f"too long: the baseline's {length} tokens exceed the model's context of "
                f"{codec.context_length}"
            )
    return Encoded(record["id"], "", False, tokens[:-count], tokens[-count:], led=led)


def divergences(record: Encoded, logits: Any, known: int, codec: Codec) -> str:
    """Each position's divergence, text and first choices, as JSON."""
    tokens = torch.from_numpy(record.led["tokens"].astype(np.int64)).to(logits.device)
    steps = torch.from_numpy(record.led["steps"].astype(np.float64)).to(logits.device)
    own = torch.empty_like(steps)
    others: list[int] = []
    for start in range(0, len(tokens), ROWS):
        part = slice(start, min(start + ROWS, len(tokens)))
        masses = Masses(logits[part, :known], tokens[part, : min(KEPT, known)])
        own[part] = masses.steps(tokens[part, KEPT:])
        others += logits[part, :known].argmax(-1).where(masses.head[:, 0] < 0, -1).tolist()

    def text(token: int) -> str | None:
        return codec.tokenizer.decode([token], True) if token >= 0 else None

    nats = estimates(steps, own).tolist()
    rows = zip(nats, pieces(codec, record.target), tokens[:, 0].tolist(), others, strict=True)
    found = [[float(f"{it:.7g}"), piece, text(old), text(new)] for it, piece, old, new in rows]
    return json.dumps(found, separators=(",", ":"), ensure_ascii=False)


def estimates(leader: Any, own: Any) -> Any:
    """The divergence at each of a record's positions, from both sides' steps."""
    log_ratios, masses = (leader - own) / STEPS_PER_NAT, (-leader / STEPS_PER_NAT).exp()
    cells, rest = masses * (log_ratios.expm1() - log_ratios), masses[:, -1]
    excess = log_ratios[:, KEPT:-1].expm1().clamp(max=HIGHEST_RATIO - 1)
    draws = (excess - log_ratios[:, KEPT:-1]).clamp(min=0).mean(-1)
    nats = cells[:, :KEPT].sum(-1) + cells[:, -1] + rest * draws
    # The draws fall short of their mass if some has moved to tokens too unlikely to be drawn.
    shortfalls, noise = -rest * excess.mean(-1), (rest**2 * excess.var(-1) / KEPT).sum().sqrt()
    if shortfalls.sum() > CLEARLY * noise:
        nats += shortfalls.clamp(min=0) * shortfalls.sum() / shortfalls.clamp(min=0).sum()
    return nats


def pieces(codec: Codec, tokens: list[int]) -> list[str]:
    """Each token's text. A character of several tokens goes with the last of them."""
    texts, start = [], 0
    for end in range(1, len(tokens) + 1):
        text = codec.tokenizer.decode(tokens[start:end], True)
        is_partial = text.endswith("\ufffd") and end - start < LONGEST_CHARACTER
        texts.append("" if is_partial else text)
        start = start if is_partial else end
    return texts
