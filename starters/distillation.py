"""Teaches one network, in one view, what several give in four: on clean imagery, and on hazy or compressed imagery.

EuroSAT is JPEG and the landslide patches are not. A model that sees only that learns to mark nothing in a JPEG, so
some patches are compressed, and half the tiles have chips that are shrunk until their compression no longer shows.
"""

import itertools
import time

import numpy as np
import torch
from torch.nn import functional

import landform
from landform.conventions import IGNORE
from landform.data.examples import Source
from landform.devices import choose_device
from landform.training.loop import Loop
from landform.training.planning import continuing, load_data, make_plan
from landform.training.recipe import load_recipe
from landform.training.state import State, read_state
from landform.training.tasks import Segmentation
from landform.training.trainer import Trainer
from starters.negatives import SIDE, as_jpeg, eurosat_files, read_patches, tile

TEACHERS_SHARE = 0.7  # Of a target; the rest is the label.
TILES_A_BATCH, JPEG_SHARE, HAZE_SHARE, SHIFT = 2, 0.12, 0.12, 4


def taught(patches, teachers):
    """The patches with targets from 0 to 1 in the place of their masks."""
    for image, mask in patches:
        found = [landform.predict(image.transpose(2, 0, 1), model=model, views=4).probability for model in teachers]
        yield image, TEACHERS_SHARE * np.mean(found, axis=0) + (1 - TEACHERS_SHARE) * (mask > 0)


def degraded(image, random):
    if random.random() < HAZE_SHARE:
        air = random.uniform(150, 255) * np.sort(random.uniform(0.55, 1, 3))  # Bluish.
        image = (image + random.uniform(0, 0.5) * (air - image)).round()
    return as_jpeg(image, random.integers(70, 96)) if random.random() < JPEG_SHARE else image


def shifted(image, target, random):
    top, left = random.integers(2 * SHIFT + 1, size=2)
    image = np.pad(image.transpose(2, 0, 1), [(0, 0), *[(SHIFT, SHIFT)] * 2], constant_values=np.nan)
    target = np.pad(target, SHIFT, constant_values=IGNORE)
    return [torch.tensor(array[..., top : top + SIDE, left : left + SIDE]).float() for array in (image, target)]


class Distillation(Segmentation):
    """Validates as a segmenter does, but trains on `patches` and on tiles of `chips`."""

    def __init__(self, task, patches, chips):
        super().__init__(task.data, task.recipe, task.team)
        self.patches, self.chips = patches, chips

    def batches(self, seed, first=0):
        for step in itertools.count(first):
            random = np.random.default_rng([seed, step])
            chosen = random.choice(len(self.patches), self.batch_size - TILES_A_BATCH, replace=False)
            pairs = [(degraded(image, random), target) for image, target in (self.patches[n] for n in chosen)]
            pairs += [tile(self.chips, self.patches, random, shrink=n % 2) for n in range(TILES_A_BATCH)]
            images, targets = zip(*(shifted(*pair, random) for pair in pairs), strict=True)
            yield {"image": torch.stack(images), "target": torch.stack(targets)}

    def loss(self, network, images, batch):
        """Cross-entropy, and the form of Dice that is least where the prediction equals a soft target."""
        counted = batch["target"] != IGNORE
        margin, target = network(images).float().diff(dim=1)[:, 0][counted], batch["target"][counted]
        found = margin.sigmoid()
        dice = (2 * (found * target).sum() + 1) / ((found.square() + target.square()).sum() + 1)
        return functional.binary_cross_entropy_with_logits(margin, target) + 1 - dice


def distil(teachers, recipe, data, *, validation, out):
    """The student starts from the first teacher, and its weights are chosen on the dataset `validation`."""
    teachers, device = [landform.load(run) for run in teachers], choose_device()
    start = teachers[0]
    recipe = continuing(load_recipe(recipe), start)
    dataset = load_data(Source(validation), recipe, device, start)
    plan = make_plan(dataset, recipe, name=validation.name, device=device, minutes=None, seed=0, start=start)
    patches = list(taught(read_patches(data / "landslide-rgb/train"), teachers))
    state = read_state(out) or State(plan=plan)
    trainer = Trainer(dataset, state.plan, start, resumed=state.step > 0)
    trainer.task = Distillation(trainer.task, patches, eurosat_files(data, "train"))
    return Loop(trainer, state, out, out, started=time.monotonic()).fit()
