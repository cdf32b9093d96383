"""Binds a scene's bands to those that a model expects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from landform.errors import InputError
from landform.raster.scene import RGB, Band, Pixels, Scene

BandChoice = Sequence[int | str] | None


def band_names(scene: Scene) -> list[str]:
    """The names that a model trained on this scene records. "band N" stands for one that has none."""
    names = [band.name for band in scene.bands]
    return [band.name if band.name and names.count(band.name) == 1 else f"band {band.number}" for band in scene.bands]


def _listed(bands: Sequence[Band]) -> str:
    return ", ".join(f"{band.number} ({band.name})" if band.name else str(band.number) for band in bands)


def _named(bands: Sequence[Band], name: str) -> list[Band]:
    return [band for band in bands if (band.name or "").casefold() == name.casefold()]


def choose_bands(scene: Scene, choice: BandChoice) -> Scene:
    """The bands that the user listed, by number from 1 or by name."""
    if choice is None:
        return scene
    chosen = []
    for wanted in map(str, choice):
        found = [band for band in scene.stored_bands if str(band.number) == wanted] or _named(
            scene.stored_bands, wanted
        )
        if len(found) != 1:
            raise InputError(
                f"--bands names {wanted!r}, but the bands of {scene.path} are {_listed(scene.stored_bands)}."
            )
        chosen += found
    return replace(scene, bands=tuple(chosen))


def _matching(scene: Scene, expected: Sequence[str]) -> Sequence[Band] | None:
    own, wanted = ([name.casefold() for name in names] for names in (band_names(scene), expected))
    # A number says what a band is only among as many bands.
    if set(wanted) <= set(own) and (len(own) == len(wanted) or all(_named(scene.bands, name) for name in wanted)):
        return [scene.bands[own.index(name)] for name in wanted]
    if len(own) == len(wanted) and all(
        name == own_name or (f"band {place}" in (name, own_name) and name not in own)
        for place, (name, own_name) in enumerate(zip(wanted, own, strict=True), 1)
    ):
        return scene.bands
    return None


def bind_bands(scene: Scene, expected: Sequence[str], choice: BandChoice = None) -> Scene:
    """The scene with the `expected` bands in their order: as the user chose, else by name, else as stored.

    The stored order is taken only when the counts agree and no name speaks against it.
    """
    scene = choose_bands(scene, choice)
    bands = _matching(scene, expected) if choice is None else scene.bands
    if bands is None or len(bands) != len(expected):
        example = ",".join(str(number) for number in range(1, len(expected) + 1))
        raise InputError(
            f"{scene.path} gives the bands {_listed(scene.bands)}; expected {len(expected)}: {', '.join(expected)}. "
            f"List the matching ones in that order, such as --bands {example}."
        )
    return replace(scene, bands=tuple(Band(band.number, name) for band, name in zip(bands, expected, strict=True)))


def true_colour(pixels: Pixels, names: Sequence[str]) -> np.ndarray:
    """A picture to look at, [H, W, 3] from 0 to 1: red, green and blue if they are known, else the first bands."""
    folded = [name.casefold() for name in names]
    known = [
        [folded.index(name) for name in colours] for colours in (RGB, ("b4", "b3", "b2")) if set(colours) <= set(folded)
    ]
    values = pixels.values[known[0] if known else [0, 1, 2] if len(names) > 2 else [0] * 3].astype(np.float32)
    low, high = np.percentile(values[:, pixels.valid], (1, 99))
    return ((values - low) / max(high - low, 1e-12) * pixels.valid).clip(0, 1).transpose(1, 2, 0)
