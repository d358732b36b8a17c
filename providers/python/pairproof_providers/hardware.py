"""What PyTorch can run on here."""

import platform
from pathlib import Path

import torch

from .protocol import Failure, Json, setting

DRIVER_VERSION = Path("/sys/module/nvidia/version")


def gpus() -> list[str]:
    """The GPUs, for people."""
    return [
        f"cuda:{at} ({torch.cuda.get_device_name(at)})" for at in range(torch.cuda.device_count())
    ]


def gpu_bytes() -> int:
    """The memory of all GPUs. Asking how much is free would take some from the other side."""
    indexes = range(torch.cuda.device_count())
    return sum(torch.cuda.get_device_properties(at).total_memory for at in indexes)


def device_of(job: Json) -> str:
    """`cpu` or `cuda`, if the job's device is there."""
    wanted = setting(job, "device", "cpu")
    if wanted != "cpu" and not (wanted == "cuda" and torch.cuda.is_available()):
        raise Failure(
            f"PyTorch {torch.__version__} finds no device `{wanted}`",
            "`pairproof providers` lists the devices that it finds",
        )
    return str(wanted)


def describe_device(device: str) -> Json:
    """The hardware, as a plan gives it."""
    if device == "cpu":
        return {"name": f"CPU {platform.machine()}"}
    major, minor = torch.cuda.get_device_capability(0)
    return {
        "name": torch.cuda.get_device_name(0),
        "compute_capability": f"{major}.{minor}",
        "driver_version": DRIVER_VERSION.read_text().strip() if DRIVER_VERSION.exists() else None,
        "cuda_runtime_version": torch.version.cuda,
    }
