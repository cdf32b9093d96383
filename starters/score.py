"""The figures of the starter models' cards: python -m starters.score DATA [SPLIT]"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np

import landform
from benchmarks.peers import f1
from benchmarks.timing import print_table
from landform.starters import LAND_COVER, LANDSLIDES
from starters.build import land_cover_data
from starters.negatives import as_jpeg, eurosat_files, read, read_patches, shrunk

CHANGES = {
    "none": lambda image: image,
    "half as bright": lambda image: (image / 2).round(),
    "1.5 times as bright, clipped": lambda image: (1.5 * image).clip(max=255),
    "blue haze": lambda image: (0.6 * image + (50, 65, 90)).round(),
    "16-bit counts with an offset": lambda image: 12 * image + 1000,
    "reflectance": lambda image: image / 1000,
    "gamma 2.2": lambda image: (255 * (image / 255) ** (1 / 2.2)).round(),
    "JPEG": as_jpeg,
}


def found_in(images, model):
    return np.stack([landform.predict(image.transpose(2, 0, 1), model=model).classes for image in images]) == 1


def main(data, split):
    model, folder = landform.load(LANDSLIDES), data / "landslide-rgb"
    result = landform.evaluate(model, folder, split=split)
    print(result.scores, result.intervals["f1"])
    print("In four views:", landform.evaluate(model, folder, split=split, views=4).scores)
    images, masks = map(np.stack, zip(*read_patches(folder / split), strict=True))
    scores = {name: f1(found_in(map(change, images), model), masks > 0) for name, change in CHANGES.items()}
    print_table("F1, %", [{"change": name, "F1": 100 * score} for name, score in scores.items()])

    # Squares of four chips of one class: as they are, and shrunk to half, which hides that they are JPEG.
    rows = []
    for kind, files in itertools.groupby(eurosat_files(data, split), lambda file: file.parent.name):
        chips = np.stack([*map(read, files)])
        squares = chips[: len(chips) // 4 * 4].reshape(-1, 2, 2, 64, 64, 3).swapaxes(2, 3).reshape(-1, 128, 128, 3)
        ways = {"as they are": squares, "shrunk": [np.tile(shrunk(square, 64), (2, 2, 1)) for square in squares]}
        rows.append({"ground": kind} | {way: f"{100 * found_in(made, model).mean():.2f}" for way, made in ways.items()})
    print_table("Pixels marked as landslide, %", rows)

    with tempfile.TemporaryDirectory() as scratch:
        land_cover_data(data, Path(scratch))
        result = landform.evaluate(LAND_COVER, scratch, split=split)
    print(result.scores, result.intervals["oa"])
    print_table("Land cover", result.per_class)


if __name__ == "__main__":
    main(Path(sys.argv[1]), (sys.argv[2:] or ["test"])[0])
