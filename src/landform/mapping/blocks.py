"""Predicted blocks on disk, where they outlast the process that made them."""

import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from landform.files import staged
from landform.mapping.rasters import Block
from landform.raster.grid import Window


class Part(NamedTuple):
    """A block to predict, of a scene or of the one from before the event."""

    window: Window
    before: bool = False

    def path(self, store: Path) -> Path:
        return store / "-".join(["before" if self.before else "scene", *map(str, self.window)])


def save_block(path: Path, block: Block) -> None:
    with staged(path.parent) as draft:
        (draft / path.name).write_bytes(zlib.compress(block.levels.tobytes() + block.classes.tobytes(), 1))


def load_block(path: Path, window: Window) -> Block:
    try:
        bands = np.frombuffer(zlib.decompress(path.read_bytes()), np.uint8).reshape(-1, *window.shape)
    except zlib.error as error:
        path.unlink()
        raise OSError(f"{path} was damaged, and is removed. Run the command again.") from error
    return Block(window, bands[:-1], bands[-1])
