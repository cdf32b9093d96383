"""Tiles of ground that has no landslides: EuroSAT's towns, fields, forest and water."""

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
        image, mask = patches[random.integers(len(patches))]
        factor = random.uniform(1, 1.5) * image.mean((0, 1)) / np.mean(images, (0, 1, 2))
        images, masks = [image, *(chip * factor for chip in images)], [mask, *masks]
    centres = random.uniform(0, SIDE, (len(images), 2, 1, 1))
    distances = np.linalg.norm(np.mgrid[:SIDE, :SIDE] - centres, axis=1)
    weights = np.exp(distances.min(axis=0) - distances)
    image = (weights[..., None] * images).sum(axis=0) / weights.sum(axis=0)[..., None]
    return image.clip(0, 255).round(), np.choose(distances.argmin(axis=0), masks)


def read_patches(folder):
    """Pairs of an image, [H, W, 3], and its mask, [H, W]."""
    images, masks = (map(read, sorted((folder / kind).iterdir())) for kind in ("images", "masks"))
    return [(image, mask[..., 0]) for image, mask in zip(images, masks, strict=True)]


def write_dataset(data, folder):
    """The landslide patches, and tiles beside them."""
    random = np.random.default_rng(0)
    for split, count in TILES.items():
        source, chips = data / "landslide-rgb" / split, eurosat_files(data, split)
        shutil.copytree(source, folder / split)
        patches = read_patches(source) if split == "train" else []
        for number in range(count):
            write_pair(folder / split, f"negative_{number}", *tile(chips, patches, random, shrink=False))


def write_pair(folder, name, image, mask):
    for kind, values in {"images": image, "masks": mask}.items():
        Image.fromarray(values.astype(np.uint8)).save(folder / kind / f"{name}.png")
