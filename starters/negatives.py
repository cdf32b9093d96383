"""Landslide patches together with tiles of ground that has none: EuroSAT's towns, fields, forest and water.

EuroSAT is JPEG and the patches are not. A model that sees only that learns to mark nothing in a JPEG, so the mixed
dataset has compressed patches too, and chips that are shrunk until their compression no longer shows.
"""

import io
import shutil

import numpy as np
from PIL import Image

SIDE = 128
TILES = {"train": 1300, "val": 40}


def read(path):
    return np.asarray(Image.open(path).convert("RGB"), dtype=np.float32)


def eurosat_files(data, split):
    """Of each class, seven tenths train, one validates and two test."""
    part = {"train": slice(0, 350), "val": slice(350, 400), "test": slice(400, None)}[split]
    return [file for folder in sorted((data / "eurosat-rgb").iterdir()) for file in sorted(folder.iterdir())[part]]


def as_jpeg(image, quality=75):
    Image.fromarray(image.astype(np.uint8)).save(stream := io.BytesIO(), "JPEG", quality=int(quality))
    return read(stream)


def shrunk(image, side):
    return np.asarray(Image.fromarray(image.astype(np.uint8)).resize((side, side), Image.LANCZOS), dtype=np.float32)


def mirrored(chip, random):
    """A tile from a smaller chip, without a seam."""
    before = random.integers(SIDE - len(chip) + 1, size=2)
    return np.pad(chip, [*((count, SIDE - len(chip) - count) for count in before), (0, 0)], mode="reflect")


def tile(chips, patches, random, shrink):
    """One to four chips in cells of random shape, so that no grid gives a negative away.

    One tile in four has a cell of a landslide patch, in whose colours the chips are then shown. The model must
    then tell the two apart within one window.
    """
    images = [read(chips[index]) for index in random.integers(len(chips), size=random.integers(1, 5))]
    images = [mirrored(shrunk(chip, random.integers(32, 52)) if shrink else chip, random) for chip in images]
    masks = [np.zeros((SIDE, SIDE))] * len(images)
    if patches and random.random() < 0.25:
        image, mask = map(read, patches[random.integers(len(patches))])
        factor = random.uniform(1, 1.5) * image.mean((0, 1)) / np.mean(images, (0, 1, 2))
        images, masks = [image, *(chip * factor for chip in images)], [mask[..., 0], *masks]
    centres = random.uniform(0, SIDE, (len(images), 2, 1, 1))
    distances = np.linalg.norm(np.mgrid[:SIDE, :SIDE] - centres, axis=1)
    weights = np.exp(distances.min(axis=0) - distances)
    image = (weights[..., None] * images).sum(axis=0) / weights.sum(axis=0)[..., None]
    return image.clip(0, 255).round(), np.choose(distances.argmin(axis=0), masks)


def write_dataset(data, folder, *, mixed):
    random = np.random.default_rng(int(mixed))
    for split, count in TILES.items():
        source, chips = data / "landslide-rgb" / split, eurosat_files(data, split)
        shutil.copytree(source, folder / split)
        patches = list(zip(*(sorted((source / kind).iterdir()) for kind in ("images", "masks")), strict=True))
        for number in range(count):
            image, mask = tile(chips, patches * (split == "train"), random, shrink=mixed and number % 2)
            write_pair(folder / split, f"negative_{number}", image, mask)
        for number, (image, mask) in enumerate(patches[::3] * mixed):
            write_pair(
                folder / split, f"jpeg_{number}", as_jpeg(read(image), random.integers(70, 96)), read(mask)[..., 0]
            )


def write_pair(folder, name, image, mask):
    for kind, values in {"images": image, "masks": mask}.items():
        Image.fromarray(values.astype(np.uint8)).save(folder / kind / f"{name}.png")
