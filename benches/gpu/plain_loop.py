"""The peer: the batched loop that one would write with Transformers, in bf16."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class PlainLoop:
    model: Any
    tokenizer: Any
    #: The most tokens of a batch, padding included.
    tokens: int

    def batches(self, texts: list[str], growth: int = 0) -> Iterator[tuple[list[int], Any]]:
        """Texts of like length together, padded on the right, with their places among all."""
        rows = self.tokenizer(texts)["input_ids"]
        order = sorted(range(len(rows)), key=lambda at: -len(rows[at]))
        while order:
            count = max(self.tokens // (len(rows[order[0]]) + growth), 1)
            places, order = order[:count], order[count:]
            yield places, [rows[at] for at in places]

    def padded(self, rows: list[list[int]]) -> Any:
        """Padding at the end needs no mask, which lets PyTorch take its fastest attention."""
        whole = [row + [1] * (len(rows[0]) - len(row)) for row in rows]
        return torch.tensor(whole, device=self.model.device)

    def choices(self, questions: list[Any]) -> list[list[float]]:
        """One pass for each question. The head runs only on its last token."""
        letters = [it[0] for it in self.tokenizer([f" {it}" for it in "ABCD"])["input_ids"]]
        found: dict[int, list[float]] = {}
        for places, rows in self.batches([it["prompt"] for it in questions]):
            states = self.model.model(self.padded(rows), use_cache=False).last_hidden_state
            logits = self.model.lm_head(states[range(len(rows)), [len(it) - 1 for it in rows]])
            found |= zip(places, logits.float().log_softmax(-1)[:, letters].tolist(), strict=True)
        return [found[at] for at in sorted(found)]

    def likelihoods(self, passages: list[Any]) -> list[float]:
        """Each passage's prompt is its first token."""
        found: dict[int, float] = {}
        for places, rows in self.batches([it["prompt"] + it["expected"] for it in passages]):
            tokens = self.padded(rows)
            logits = self.model(tokens, use_cache=False).logits
            chosen = logits.float().log_softmax(-1).gather(2, tokens.roll(-1, 1)[..., None])
            terms = chosen[..., 0].tolist()
            sums = (sum(own[: len(row) - 1]) for own, row in zip(terms, rows, strict=True))
            found |= zip(places, sums, strict=True)
        return [found[at] for at in sorted(found)]

    def answers(self, questions: list[Any], new_tokens: int) -> list[str]:
        """A batch's cache may hold eight times the tokens of a batch of likelihoods."""
        found: dict[int, str] = {}
        wider = PlainLoop(self.model, self.tokenizer, 8 * self.tokens)
        for places, rows in wider.batches([it["prompt"] for it in questions], new_tokens):
            inputs = self.tokenizer.pad(
                {"input_ids": rows}, padding_side="left", return_tensors="pt"
            )
            written = self.model.generate(
                **inputs.to(self.model.device), max_new_tokens=new_tokens, do_sample=False
            )
            texts = self.tokenizer.batch_decode(
                written[:, len(rows[0]) :], skip_special_tokens=True
            )
            found |= zip(places, texts, strict=True)
        return [found[at] for at in sorted(found)]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that some work takes, and its result, which must be on the host."""
    started = time.perf_counter()
    with torch.inference_mode():
        result = work()
    return time.perf_counter() - started, result
