"""Drawing a token, as the Rust providers do."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .protocol import Json

#: A token under this share of the likeliest one's probability is never drawn.
NEGLIGIBLE = 1e-9


@dataclass
class Sampler:
    """The draws of one answer."""

    sampling: Json
    #: The fingerprint of the prompt's tokens.
    prompt: str

    def draw(self, logits: Any, step: int) -> int:
        """The token after `step` others."""
        digest = hashlib.sha256(f"{self.sampling['seed']} {self.prompt} {step}".encode()).digest()
        luck = (int.from_bytes(digest[:8], "big") >> 11) / 2**53
        row = logits.double().cpu().numpy()
        scaled = (row - row.max()) / self.sampling["temperature"]
        tokens = np.flatnonzero(scaled >= math.log(NEGLIGIBLE))
        tokens = tokens[np.argsort(-scaled[tokens], kind="stable")]
        masses = np.exp(scaled[tokens[: self.sampling["top_k"] or None]])
        masses = masses[: place_of(masses, self.sampling["top_p"]) + 1]
        return int(tokens[place_of(masses[masses >= self.sampling["min_p"]], luck)])


def place_of(masses: Any, share: float) -> int:
    """The first place at which the masses add up to this share of their total."""
    sums = masses.cumsum()
    return int(np.searchsorted(sums, share * sums[-1]))
