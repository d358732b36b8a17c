"""Reading another side's answer, by the same rules as the Rust providers."""

import json
from dataclasses import replace
from typing import Any

import torch

from .divergence import pieces
from .protocol import Json
from .text import Codec, Encoded

#: The nats that are lost by going on after an end token, or by ending where the model has none.
IMPOSSIBLE = 100.0


def with_answer(record: Json, codec: Codec) -> Encoded:
    """A record whose target is the answer's tokens, and one that stands for its end."""
    prompt = codec.checked(codec.encode_record(record | {"target": ""}))
    answer = json.loads(record["target"])
    tokens = own_tokens(prompt, answer, codec)
    if tokens is None:
        text = codec.dialect.written_out(answer, codec.dialect.opens(prompt.text), prompt.is_chat)
        # With SentencePiece, a reply begins with a space unless its prompt ends with one.
        has_space = codec.tokenizer.decode(prompt.prompt[-1:], True)[-1:].isspace()
        continues = not prompt.is_chat or has_space or text.startswith(" ")
        tokens = codec.tokenizer.encode(text, continues)
    known = next((at for at, token in enumerate(tokens) if token >= codec.vocabulary), len(tokens))
    room = codec.context_length - len(prompt.prompt) - 1
    return replace(prompt, target=[*tokens[: min(known, room)], 0])


def own_tokens(prompt: Encoded, answer: Json, codec: Codec) -> list[int] | None:
    """The tokens that came with an answer, if in this vocabulary they spell it."""
    tokens: list[int] = answer.get("tokens", [])
    if tokens and tokens[-1] in codec.end_tokens:
        tokens = tokens[:-1]
    if not tokens or max(tokens) >= codec.vocabulary:
        return None
    spelled = codec.answer(prompt).decode(tokens)
    if "thinking" in answer:
        is_spelled = answer["thinking"].strip() in spelled and spelled.endswith(answer["text"])
    else:
        is_spelled = spelled == answer["text"]
    return tokens if is_spelled else None


def read_tokens(record: Encoded, logits: Any, codec: Codec) -> str:
    """Each position's loss, text and the model's other choice, as JSON."""
    count, ends = len(record.target), codec.end_tokens
    highest, firsts = logits[:count].max(-1)
    target = torch.tensor(record.target, device=logits.device)[:, None]
    below = (highest.float() - logits[:count].gather(1, target)[:, 0].float()).tolist()
    nats = [IMPOSSIBLE if it in ends else own for it, own in zip(record.target, below, strict=True)]
    endings = [highest[-1].item() - logits[count - 1, it].item() for it in ends]
    nats[-1] = min([IMPOSSIBLE, *endings])

    def choice(token: int) -> str:
        return "" if token in ends else codec.tokenizer.decode([token], True) or "\ufffd"

    # A tie is no agreement, or a model that rates all tokens alike would agree with anything.
    agreeing = [{token} - ends for token in record.target[:-1]] + [ends]
    others = [
        None if it in own else choice(it) for it, own in zip(firsts.tolist(), agreeing, strict=True)
    ]
    found = list(zip(nats, [*pieces(codec, record.target[:-1]), ""], others, strict=True))
    return json.dumps(found, separators=(",", ":"), ensure_ascii=False)
