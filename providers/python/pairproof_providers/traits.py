"""What a model is like apart from its scores: how it lays out a chat, and how it ends a turn."""

import re

from .protocol import Json, setting
from .text import Codec, Encoded

#: Formats disagree on which tokens are special, so the spelling counts too.
MARKER = re.compile(r"(?!<0x)[<\[].+[>\]]\Z")


def traits(codec: Codec, chats: list[list[Json]], records: list[Encoded]) -> Json:
    """How the model lays out these chats, and how it ends a turn."""
    tokenizer = codec.tokenizer
    prompts = [codec.try_render(chat, True) for chat in chats if codec.render]
    tokens = {it for text in prompts if text for it in tokenizer.encode(text, False)}
    names = {name for token in tokens if (name := tokenizer.name(token))}
    ends = codec.stated_ends or ({codec.named_end} if codec.named_end is not None else set())
    probes = setting(codec.job, "probes", None)
    return {
        "prompts": prompts,
        "markers": sorted(it for it in names if it in tokenizer.special or MARKER.match(it)),
        "turn_end": tokenizer.name(codec.ending[-1]) if codec.ending else None,
        "end_tokens": [name for token in sorted(ends) if (name := tokenizer.name(token))],
        "vocabulary": codec.vocabulary,
        "altered_targets": sum(record.altered for record in records),
        "probed": probes and probed(codec, probes),
    }


def probed(codec: Codec, probes: Json) -> Json:
    """What the model makes of further chats and texts."""
    tokenizer, texts = codec.tokenizer, probes["texts"]
    chats = probes["chats"] if codec.render else []
    encoded = tokenizer.encode_many(texts, True)
    decoded = [tokenizer.decode(tokens, True) for tokens in encoded]
    named = [] if codec.named_end is None else [codec.named_end]
    ends = [*codec.stated_ends, *named, *codec.ending[-1:]]
    return {
        "template": codec.template and codec.template_digest,
        "prompts": [codec.try_render(it, it[-1]["role"] != "assistant") for it in chats],
        "lengths": [len(tokens) for tokens in encoded],
        "altered": [None if it == text else it for it, text in zip(decoded, texts, strict=True)],
        "eos_token": tokenizer.name(named[0]) if named else None,
        "ids": {name: token for token in ends if (name := tokenizer.name(token))},
    }
