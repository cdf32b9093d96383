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
from starters.negatives import eurosat_files, write_dataset

PIXEL_SIZE = 10.0


def land_cover_data(data, folder):
    for split in ("train", "val", "test"):
        for file in eurosat_files(data, split):
            (folder / split / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / split / file.parent.name)


WRITERS = {LANDSLIDES: write_dataset, LAND_COVER: land_cover_data}


def build(name, data, work):
    if not (folder := work / name / "data").exists():
        shutil.rmtree(draft := folder.with_name("draft"), ignore_errors=True)
        WRITERS[name](data, draft)
        draft.rename(folder)
    model = landform.load(
        landform.train(folder, out=work / name / "run", recipe=Path(__file__).with_name(f"{name}.yaml"))
    )
    model.info = model.info.model_copy(update={"pixel_size": PIXEL_SIZE})
    model.half().save(starter_file(name))


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("landform").setLevel(logging.INFO)
    for name in sys.argv[3:] or WRITERS:
        build(name, *map(Path, sys.argv[1:3]))
