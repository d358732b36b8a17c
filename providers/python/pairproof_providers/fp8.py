"""FP8 checkpoints that Transformers would dequantize wrongly, without a word."""

from pathlib import Path

import safetensors

from .protocol import Failure, within


def check_scales(shards: list[Path], block: list[int] | None) -> None:
    """It takes codes without a scale for the weights, and cuts a matrix into equal blocks."""
    names: set[str] = set()
    coded: dict[str, list[int]] = {}
    for shard in shards:
        with within(shard.name), safetensors.safe_open(shard, "pt") as file:
            own = file.keys()
            names.update(own)
            for name in own:
                if (stored := file.get_slice(name)).get_dtype() in ("F8_E4M3", "F8_E5M2"):
                    coded[name] = stored.get_shape()
    for name, shape in coded.items():
        if not {f"{name}_scale_inv", f"{name.removesuffix('.weight')}.scale"} & names:
            raise Failure(f"the checkpoint has no tensor `{name}_scale_inv`")
        sides = zip(shape[-2:], block or [], strict=False)
        if any(length > size and length % size for length, size in sides):
            raise Failure(
                f"Transformers cannot dequantize `{name}`: its shape {shape} is no multiple of "
                f"the blocks' {block}",
                "serve it, and compare with the server's URL",
            )
