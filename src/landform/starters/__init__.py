"""The trained models that come with landform."""

from pathlib import Path

LANDSLIDES, LAND_COVER = "landslides-rgb", "land-cover-rgb"


def list_starters() -> list[str]:
    """The names that stand for a model wherever one is expected."""
    return [LANDSLIDES, LAND_COVER]


def starter_file(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.safetensors")
