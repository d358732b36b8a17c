"""Drawing a token, as the Rust providers do."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .hardware import upload
from .protocol import Json

#: A token under this share of the likeliest one's probability is never drawn.
NEGLIGIBLE = 1e-9


@dataclass
class Sampler:
    """The draws of one answer."""

    sampling: Json
    #: The fingerprint of the prompt's tokens.
    prompt: str

    def luck(self, step: int) -> float:
        """The share of the probability that lies before the token after `step` others."""
        digest = hashlib.sha256(f"{self.sampling['seed']} {self.prompt} {step}".encode()).digest()
        return (int.from_bytes(digest[:8], "big") >> 11) / 2**53


def draw(logits: Any, sampling: Json, lucks: list[float]) -> Any:
    """A token for each row. All rows are drawn at once, where their logits are."""
    ordered = logits.float().sort(descending=True, stable=True)
    values, tokens = (it[:, : sampling["top_k"] or None] for it in ordered)
    masses = ((values.double() - values[:, :1]) / sampling["temperature"]).exp_()
    sums = masses.masked_fill_(masses < NEGLIGIBLE, 0).cumsum(-1)
    last = torch.searchsorted(sums, sampling["top_p"] * sums[:, -1:])
    last = last.minimum((masses >= sampling["min_p"]).sum(-1, keepdim=True) - 1).clamp(min=0)
    wanted = upload(np.array(lucks)[:, None], logits.device) * sums.gather(1, last)
    return tokens.gather(1, torch.searchsorted(sums, wanted).minimum(last))[:, 0]
