"""Chooses the device, and the precision that is fastest on it."""

import torch

from landform.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """ "auto" is a CUDA GPU if there is one, else the CPU, where the kernels are."""
    if name == "auto":
        return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}
    kind, _, index = name.partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= counts.get(kind, 0):
        available = ", ".join(kind for kind, count in counts.items() if count)
        raise InputError(f"The device {name!r} is not available; choose auto or one of {available}.")
    return torch.device("cpu") if kind == "cpu" else torch.device(kind, int(index or 0))


def prefers_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def fastest_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=prefers_bfloat16(device))
