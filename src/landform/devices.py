"""Chooses the device, and the precision that is fastest on it."""

import torch

from landform.errors import InputError


def available_devices() -> list[torch.device]:
    gpus = {"cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}
    return [torch.device("cpu"), *(torch.device(kind, index) for kind, count in gpus.items() for index in range(count))]


def choose_device(name: str = "auto") -> torch.device:
    """The device of that name. The automatic choice is a CUDA GPU, or else the CPU, where the kernels are."""
    if name == "auto":
        return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")
    for device in available_devices():
        if name in (str(device), device.type):
            return device
    raise InputError(
        f"The device {name!r} is not available; choose auto or one of {', '.join(map(str, available_devices()))}."
    )


def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return f"{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "Apple GPU"


def prefers_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def fastest_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=prefers_bfloat16(device))
