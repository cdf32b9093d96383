"""Trains the starter models: python -m starters.build DATA WORK [NAME...]

DATA holds the folders landslide-rgb and eurosat-rgb. WORK keeps the runs, so a second call carries on. The models
are written into the package; python -m starters.score then gives the figures of their cards.
"""

import logging
import shutil
import sys
from functools import partial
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


# Each stage's recipe, which is a YAML file here, and its data. A stage starts from the one before it.
STAGES = {
    LANDSLIDES: {
        "landslides-rgb": partial(write_dataset, mixed=False),
        "landslides-rgb-mixed": partial(write_dataset, mixed=True),
    },
    LAND_COVER: {"land-cover-rgb": land_cover_data},
}


def build(name, data, work):
    run = None
    for stage, write in STAGES[name].items():
        if not (folder := work / stage / "data").exists():
            shutil.rmtree(draft := folder.with_name("draft"), ignore_errors=True)
            write(data, draft)
            draft.rename(folder)
        run = landform.train(
            folder, out=work / stage / "run", recipe=Path(__file__).with_name(f"{stage}.yaml"), init=run
        )
    model = landform.load(run)
    model.info = model.info.model_copy(update={"pixel_size": PIXEL_SIZE})
    model.half().save(starter_file(name))


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("landform").setLevel(logging.INFO)
    for name in sys.argv[3:] or STAGES:
        build(name, *map(Path, sys.argv[1:3]))
