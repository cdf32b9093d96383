"""All that an unfinished run needs to carry on as if it had not stopped.

Random numbers are drawn from the seed and the step, so they have no state to keep.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError

from landform.checkpoint import plain_tensors
from landform.errors import InputError
from landform.files import staged
from landform.training.plan import Plan

STATE = "state.safetensors"


class State(BaseModel):
    format_version: Literal[1] = 1
    plan: Plan
    step: int = 0
    progress: float = 0
    seconds: float = 0  # Of the time budget.
    history: list[dict[str, float]] = []
    losses: list[float] = []  # Since the last validation.


def save_state(folder: Path, state: State, network: torch.nn.Module, optimizers: Sequence[Any]) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for place, kept in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{place}/{name}": tensor for name, tensor in kept.items()}
    with staged(folder) as draft:
        (draft / STATE).write_bytes(safetensors.torch.save(plain_tensors(tensors), {"state": state.model_dump_json()}))


def read_state(folder: Path) -> State | None:
    if not (folder / STATE).exists():
        return None
    try:
        with safetensors.safe_open(folder / STATE, "pt") as stored:
            return State.model_validate_json(stored.metadata()["state"])
    except (safetensors.SafetensorError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {folder / STATE}. Remove it to start the run again.") from error


def restore(folder: Path, network: torch.nn.Module, optimizers: Sequence[Any]) -> None:
    parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, tensor in safetensors.torch.load((folder / STATE).read_bytes()).items():
        owner, _, name = key.rpartition("/")
        parts[owner][name] = tensor
    network.load_state_dict(parts["network"])
    for number, optimizer in enumerate(optimizers):
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        state = {
            place: {name: _laid_out_like(parameter, tensor) for name, tensor in kept.items()}
            for place, parameter in enumerate(parameters)
            if (kept := parts.get(f"{number}/{place}"))
        }
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _laid_out_like(parameter: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """Fused optimisers walk a parameter and its state in memory order."""
    return torch.empty_like(parameter).copy_(tensor) if tensor.shape == parameter.shape else tensor.clone()
