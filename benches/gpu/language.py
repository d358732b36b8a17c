"""A made-up language with a tokenizer of a real one's size. Each word is one token."""

import random
from itertools import accumulate, islice, product
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

SYLLABLES = ["".join(it) for it in product("bcdfghjklmnpqrstvwxz", "aeiou")]
#: How a byte-level tokenizer writes a space.
SPACE = "Ġ"


class Language:
    def __init__(self, size: int) -> None:
        tokens = ["<s>", "</s>", "<image>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        merges = [(it[0], it[1]) for it in SYLLABLES] + [(SPACE, it) for it in "ABCD"]
        longer = (it for count in (1, 2, 3) for it in product(SYLLABLES, repeat=count))
        words = list(islice(longer, size - len(tokens) - len(merges)))
        merges += [(SPACE + "".join(word[:-1]), word[-1]) for word in words]
        vocabulary = {name: at for at, name in enumerate(tokens + ["".join(it) for it in merges])}
        backend: Any = Tokenizer(models.BPE(vocabulary, merges))
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        backend.add_special_tokens(tokens[:3])
        self.tokenizer: Any = PreTrainedTokenizerFast(
            tokenizer_object=backend, bos_token="<s>", eos_token="</s>", pad_token="</s>"
        )
        self.size, self.words = size, [" " + "".join(word) for word in words]
        self.frequencies = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
        self.random = random.Random(0)

    def text(self, tokens: int) -> str:
        """Words by Zipf's law."""
        return "".join(self.random.choices(self.words, cum_weights=self.frequencies, k=tokens))

    def about(self, tokens: int) -> str:
        """A text whose length varies around this median, as real questions' lengths do."""
        return self.text(1 + int(tokens * self.random.lognormvariate(0, 0.5)))
