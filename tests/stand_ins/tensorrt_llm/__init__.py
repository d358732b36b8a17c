"""A stand-in for NVIDIA's library, and for one GPU of compute capability 9.0."""

import torch

print("[TensorRT-LLM] TensorRT LLM version: 1.2.1")
torch.cuda.is_available = lambda: True
torch.cuda.device_count = lambda: 1
torch.cuda.get_device_name = lambda index: "Stand-in GPU"
torch.cuda.get_device_capability = lambda index: (9, 0)
