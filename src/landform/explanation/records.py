"""The list of heat maps that `explain` writes and `judge` reads."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, ValidationError

from landform.errors import InputError

HEAT_MAPS = "heatmaps.json"


class Explanation(BaseModel):
    """One image under one model. `image` and `overlay` are relative to the folder."""

    model: str
    source: str
    image: str
    overlay: str
    explained_class: str
    class_from: Literal["folder", "option", "prediction", "default"]
    predicted_class: str | None
    deletion: float
    insertion: float


class Explanations(BaseModel):
    format_version: Literal[1] = 1
    maps: list[Explanation]


def read_explanations(folder: Path) -> list[Explanation]:
    try:
        maps = Explanations.model_validate_json((folder / HEAT_MAPS).read_bytes()).maps
    except (OSError, ValidationError) as error:
        raise InputError(
            f"Cannot read {folder / HEAT_MAPS}; expected a folder that `landform explain` wrote."
        ) from error
    # These files may be sent to a server.
    for name in (name for entry in maps for name in (entry.image, entry.overlay)):
        if not ((folder / name).resolve().is_relative_to(folder.resolve()) and (folder / name).is_file()):
            raise InputError(f"{folder / HEAT_MAPS} names {name}, which is not a file in that folder.")
    return maps


def mean_faithfulness(maps: Sequence[Explanation]) -> dict[str, dict[str, float]]:
    """Each model's mean deletion and insertion scores."""
    return {
        model: {
            key: fmean(getattr(entry, key) for entry in maps if entry.model == model)
            for key in ("deletion", "insertion")
        }
        for model in dict.fromkeys(entry.model for entry in maps)
    }
