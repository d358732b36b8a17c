"""What PyTorch can run on here, and moving arrays to it and back without waiting for it."""

import platform
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from .protocol import Failure, Json, setting

DRIVER_VERSION = Path("/sys/module/nvidia/version")


def gpus() -> list[str]:
    """The GPUs, for people."""
    return [
        f"cuda:{at} ({torch.cuda.get_device_name(at)})" for at in range(torch.cuda.device_count())
    ]


def free_gpu_bytes() -> list[int]:
    """For each GPU, the memory that other programs leave to this one."""
    indexes = range(torch.cuda.device_count())
    return [torch.cuda.mem_get_info(at)[0] + torch.cuda.memory_reserved(at) for at in indexes]


def device_of(job: Json) -> str:
    """`cpu` or `cuda`, if the job's device is there."""
    wanted = setting(job, "device", "cpu")
    if wanted != "cpu" and not (wanted == "cuda" and torch.cuda.is_available()):
        raise Failure(
            f"PyTorch {torch.__version__} finds no device `{wanted}`",
            "`pairproof providers` lists the devices that it finds",
        )
    return str(wanted)


def choose_kernels() -> None:
    """Turns off the GPU kernels that round more than their types say, or are known to be wrong."""
    # cuDNN's attention plans anew for each shape, and has corrupted answers (PyTorch issue 193893).
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False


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


def input_device(model: Any) -> torch.device:
    """Where a model takes its tokens. Weights that are offloaded seem to be nowhere."""
    return torch.device("cuda") if model.device.type == "meta" else model.device


def upload(array: Any, device: torch.device) -> Any:
    """A NumPy array as a tensor. A copy from unpinned memory would wait for all of a GPU's work."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


class Download:
    """Tensors on their way to the host. The GPU can be given more work meanwhile."""

    def __init__(self, tensors: Iterable[Any]) -> None:
        tensors = list(tensors)
        self.copies = [it.to("cpu", non_blocking=True) for it in tensors]
        devices = {it.device for it in tensors if it.is_cuda}
        self.events = [torch.cuda.current_stream(it).record_event() for it in devices]

    def arrays(self) -> list[Any]:
        """Waits for the tensors, and returns them as NumPy arrays."""
        for event in self.events:
            event.synchronize()
        return [it.numpy().copy() for it in self.copies]
