"""Whether a model fits the memory that the GPUs have free, and loading it there."""

from collections.abc import Callable
from typing import Any

import torch

from .hardware import free_gpu_bytes
from .protocol import Failure, Json, setting

GIB = 2**30
#: The share of a GPU's free memory that weights may fill. The rest is for the batches.
FILLED = 0.85
MORE_GPUS = "stop other programs on the GPU, or name more GPUs, as in `--device cuda:0,1`"


class Placement:
    """Part of a model runs from the host's memory only if its plan has said so."""

    def __init__(self, job: Json, has_accelerate: bool, must_fit: str | None) -> None:
        """`must_fit` names what cannot be offloaded, if the model is such a thing."""
        self.has_accelerate, self.must_fit = has_accelerate, must_fit
        self.is_offloaded: bool = setting(job, "offloaded", False)
        self.is_loaded = False

    def rooms(self) -> list[int]:
        """The bytes that weights may fill on each GPU. Without Accelerate, one GPU is used."""
        return [
            int(FILLED * free) for free in free_gpu_bytes()[: None if self.has_accelerate else 1]
        ]

    def plan(self, needed: int, plan: Json) -> int:
        """Adds to a plan what does not fit. Returns the bytes that weights may fill."""
        room = sum(self.rooms())
        if not self.is_loaded:
            self.is_offloaded = needed > room
        if self.is_offloaded:
            lack = f"its {needed / GIB:.1f} GiB do not fit the GPUs' free memory"
            if self.must_fit:
                raise Failure(f"{lack}, and {self.must_fit} cannot run from the host's", MORE_GPUS)
            if not self.has_accelerate:
                raise Failure(lack, f"install `accelerate`, {MORE_GPUS}")
            plan["settings"]["offloaded"] = True
            plan["warnings"].append(
                f"{lack}, so part of it runs from the host's, many times slower."
            )
        return room

    def load(self, load_on: Callable[[Json], Any], widening: Callable[[], int]) -> Any:
        """The model on the GPUs, from a function that takes options of `from_pretrained`.

        `widening` gives the bytes that are needed afterwards, which Transformers does not plan for.
        """
        rooms = self.rooms()
        place: Json = {}
        if self.is_offloaded:
            limits: dict[int | str, int] = dict(
                enumerate([max(rooms[0] - widening(), 0), *rooms[1:]])
            )
            place = {"device_map": "auto", "max_memory": limits | {"cpu": 2**60}}
        elif self.has_accelerate:
            place = {"device_map": "auto" if len(rooms) > 1 else 0}
        taken = Failure("the GPUs have less free memory than when the run began", MORE_GPUS)
        try:
            model = load_on(place) if place else load_on({}).to("cuda")
        except (Failure, torch.OutOfMemoryError) as error:
            if isinstance(error.__cause__ or error, torch.OutOfMemoryError):
                raise taken from None
            raise
        devices = set(getattr(model, "hf_device_map", {}).values())
        if {"cpu", "disk"} & devices and not self.is_offloaded:
            raise taken
        self.is_loaded = True
        return model
