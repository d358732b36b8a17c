"""Sketches of a model's predictions, and another model's divergence from them."""

import base64
import hashlib
import json
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad

from .protocol import Failure, Json, about
from .reading import Reader, Span
from .text import Codec, Encoded, fingerprint

KEPT, STEPS_PER_NAT, MOST_STEPS = 32, 1024, 65535
POSITION = np.dtype([("tokens", "<u4", 2 * KEPT), ("steps", "<u2", 2 * KEPT + 1)])
#: 2^64 over the golden ratio. Its multiples spread evenly.
GOLDEN = 0x9E3779B97F4A7C15
#: The most that a draw's ratio counts for, so that no rare draw swamps a record.
HIGHEST_RATIO = 20
#: By how many standard errors a record's draws must fall short for that to be no chance.
CLEARLY = 3
#: A row is searched by blocks of so many tokens first, and then within a few of the blocks.
BLOCK = 64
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
    """Rows of a softmax over the known tokens, with the mass outside each row's head kept apart."""

    def __init__(self, logits: Any, known: int, head: Any = None) -> None:
        """Without a `head`, that is each row's likeliest tokens."""
        self.all, self.logits = logits, logits[:, :known]
        if known % BLOCK:
            self.logits = pad(self.logits, (0, -known % BLOCK), value=-torch.inf)
        self.known = known
        self.highest, self.first = self.logits.max(-1, keepdim=True)
        self.head = self.likeliest() if head is None else head
        masses = self.logits.softmax(-1)
        top, inside = (masses.gather(1, it).double() for it in (self.first, self.head))
        self.others = masses.scatter_(1, self.head, 0.0).unflatten(1, (-1, BLOCK))
        self.cumulative = pad(self.others.sum(-1).double().cumsum(-1), (1, 0))
        # The total is not quite 1, because `softmax` loses the smallest terms of its sum.
        total = self.cumulative[:, -1:] + inside.sum(-1, keepdim=True)
        self.rest = self.cumulative[:, -1:] / total
        self.log_total = self.highest + (total / top).log()

    def likeliest(self) -> Any:
        """The likeliest tokens lie in the blocks with the highest maxima."""
        blocks = self.logits.unflatten(1, (-1, BLOCK))
        best = blocks.amax(-1).topk(min(KEPT, blocks.shape[1])).indices
        found = pick(blocks, best).flatten(1).topk(min(KEPT, self.known)).indices
        return (best.gather(1, found // BLOCK) * BLOCK + found % BLOCK).clamp(max=self.known - 1)

    def draws(self, shares: Any) -> Any:
        """The tokens at these shares of the mass outside the head."""
        points = shares * self.cumulative[:, -1:]
        blocks = torch.searchsorted(self.cumulative, points, right=True) - 1
        blocks = blocks.clamp(0, self.others.shape[1] - 1)
        low, high = (self.cumulative.gather(1, blocks + it) for it in (0, 1))
        within = ((points - low) / (high - low)).nan_to_num(1).clamp(0, 1 - 1e-12)[..., None]
        inner = pick(self.others, blocks).double().cumsum(-1)
        places = torch.searchsorted(inner, within * inner[..., -1:], right=True)[..., 0]
        return (blocks * BLOCK + places).clamp(max=self.known - 1)

    def steps(self, draws: Any) -> Any:
        head, drawn = (self.logits.gather(1, it) - self.log_total for it in (self.head, draws))
        head = pad(head, (0, KEPT - head.shape[1]), value=-torch.inf)
        drawn = (drawn - self.rest.log()).where(self.rest > 0, -torch.inf)
        parts = torch.cat([head, drawn, self.rest.log()], 1)
        return (-parts * STEPS_PER_NAT).round().clamp(0, MOST_STEPS).int()

    def log_probabilities(self, target: Any) -> Any:
        """Those of the target's tokens, among all tokens, the unknown ones too."""
        unknown = self.all[:, self.known :].logsumexp(-1, keepdim=True)
        return self.all.gather(1, target) - self.log_total.logaddexp(unknown.double())


def pick(blocks: Any, indexes: Any) -> Any:
    """Some blocks of each row."""
    return blocks.gather(1, indexes[..., None].expand(-1, -1, BLOCK))


class Sketcher(Reader):
    """Gives the sketch of each target."""

    def __init__(self, known: int) -> None:
        self.known = known

    def given(self, span: Span) -> list[Any]:
        record, start, stop = span
        seed = np.uint64(int(fingerprint(record.prompt + record.target), 16))
        positions = np.arange(start, stop, dtype=np.uint64) + np.uint64(len(record.prompt) - 1)
        offsets = (seed + np.uint64(GOLDEN) * positions >> np.uint64(11)) / 2**53
        return [*super().given(span), offsets[:, None]]

    def reduce(self, logits: Any, *given: Any) -> list[Any]:
        target, offsets = given
        masses = Masses(logits, self.known)
        draws = masses.draws((torch.arange(KEPT, device=logits.device) + offsets) / KEPT)
        tokens = torch.cat([pad(masses.head, (0, KEPT - masses.head.shape[1])), draws], 1)
        return [masses.log_probabilities(target), tokens.int(), masses.steps(draws)]

    def output(self, record: Encoded, *found: Any) -> str:
        tokens, positions = record.prompt + record.target, np.empty(len(record.target), POSITION)
        positions["tokens"], positions["steps"] = found
        words = np.array([len(tokens), len(positions), *tokens], "<u4")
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


class Follower(Reader):
    """Gives each position's divergence from a sketch, its text and both first choices, as JSON."""

    def __init__(self, known: int, codec: Codec) -> None:
        self.known, self.codec = known, codec

    def given(self, span: Span) -> list[Any]:
        led = span.record.led["tokens"][span.start : span.stop]
        return [*super().given(span), led.astype(np.int64)]

    def reduce(self, logits: Any, *given: Any) -> list[Any]:
        target, led = given
        masses = Masses(logits, self.known, led[:, : min(KEPT, self.known)])
        other = masses.first.where(logits.gather(1, led[:, :1]) < masses.highest, -1)
        return [masses.log_probabilities(target), masses.steps(led[:, KEPT:]), other[:, 0]]

    def output(self, record: Encoded, *found: Any) -> str:
        steps, others = found
        nats = estimates(record.led["steps"].astype(float), steps).tolist()
        texts, spell = pieces(self.codec, record.target), self.codec.spell
        rows = zip(nats, texts, record.led["tokens"][:, 0].tolist(), others.tolist(), strict=True)
        positions = [
            [float(f"{it:.7g}"), text, spell(old), spell(new) if new >= 0 else None]
            for it, text, old, new in rows
        ]
        return json.dumps(positions, separators=(",", ":"), ensure_ascii=False)


def estimates(leader: Any, own: Any) -> Any:
    """The divergence at each of a record's positions, from both sides' steps."""
    log_ratios, masses = (leader - own) / STEPS_PER_NAT, np.exp(-leader / STEPS_PER_NAT)
    excesses, rest = np.expm1(log_ratios), masses[:, -1]
    cells = masses * (excesses - log_ratios)
    excess = excesses[:, KEPT:-1].clip(max=HIGHEST_RATIO - 1)
    draws = (excess - log_ratios[:, KEPT:-1]).clip(min=0).mean(-1)
    nats = cells[:, :KEPT].sum(-1) + cells[:, -1] + rest * draws
    # The draws fall short of their mass if some has moved to tokens too unlikely to be drawn.
    shortfalls = -rest * excess.mean(-1)
    noise = np.sqrt((rest**2 * excess.var(-1, ddof=1) / KEPT).sum())
    if shortfalls.sum() > CLEARLY * noise:
        nats += shortfalls.clip(min=0) * shortfalls.sum() / shortfalls.clip(min=0).sum()
    return nats


def pieces(codec: Codec, tokens: list[int]) -> list[str]:
    """Each token's text. A character of several tokens goes with the last of them."""
    texts, start = [], 0
    for end in range(1, len(tokens) + 1):
        text = codec.spell(*tokens[start:end])
        is_partial = text.endswith("\ufffd") and end - start < LONGEST_CHARACTER
        texts.append("" if is_partial else text)
        start = start if is_partial else end
    return texts
