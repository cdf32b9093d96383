"""Trains the starter models: python -m starters.build DATA WORK [NAME...]

DATA holds the folders landslide-rgb and eurosat-rgb. WORK keeps the runs, so a second call carries on. The models
are written into the package; python -m starters.score then gives the figures of their cards.
"""

import logging
import shutil
import sys
from pathlib import Path

import landform
from landform.starters import LAND_COVER, LANDSLIDES, starter_file
from starters.distillation import distil
from starters.negatives import eurosat_files, write_dataset

PIXEL_SIZE = 10.0


def land_cover_data(data, folder):
    for split in ("train", "val", "test"):
        for file in eurosat_files(data, split):
            (folder / split / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / split / file.parent.name)


def dataset(write, data, folder):
    if not folder.exists():
        shutil.rmtree(draft := folder.with_name("draft"), ignore_errors=True)
        write(data, draft)
        draft.rename(folder)
    return folder


def recipe(name):
    return Path(__file__).with_name(f"{name}.yaml")


def train(name, folder, work):
    return landform.train(folder, out=work / name, recipe=recipe(name))


def build_landslides(data, work):
    with_negatives = dataset(write_dataset, data, work / "landslide-data")
    teachers = [train("teacher-relative", with_negatives, work)]
    teachers += [train(name, data / "landslide-rgb", work) for name in ("teacher-resnet18", "teacher-resnet34")]
    return distil(teachers, recipe(LANDSLIDES), data, validation=with_negatives, out=work / LANDSLIDES)


def build_land_cover(data, work):
    return train(LAND_COVER, dataset(land_cover_data, data, work / "land-cover-data"), work)


BUILDERS = {LANDSLIDES: build_landslides, LAND_COVER: build_land_cover}


def build(name, data, work):
    model = landform.load(BUILDERS[name](data, work))
    model.info = model.info.model_copy(update={"pixel_size": PIXEL_SIZE})
    model.half().save(starter_file(name))


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("landform").setLevel(logging.INFO)
    for name in sys.argv[3:] or BUILDERS:
        build(name, *map(Path, sys.argv[1:3]))
