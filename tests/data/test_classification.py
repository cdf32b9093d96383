import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from landform import InputError
from landform.data.chips import cut_image, cut_rounded
from landform.data.classification import ClassificationData
from landform.raster.grid import Window
from landform.raster.reading import Pixels
from tests.samples import cover, save_picture, write_classes


def paths(items):
    return {picture.scene.path for picture, _ in items}


def test_the_split_is_stratified(tmp_path):
    write_classes(tmp_path, range(10))
    write_classes(tmp_path, range(10, 50), ["forest"])
    summary = ClassificationData(tmp_path).summary
    assert (summary.training.class_counts, summary.validation.class_counts) == ([40, 8, 8], [5, 1, 1])


def test_given_splits_are_kept_and_the_test_folder_is_never_read(tmp_path):
    write_classes(tmp_path / "train", range(4))
    write_classes(tmp_path / "valid", range(4, 6), ["Forest", "SAND"])
    (tmp_path / "test/forest").mkdir(parents=True)
    (tmp_path / "test/forest/broken.png").write_text("no")
    summary = ClassificationData(tmp_path).summary
    assert (summary.training.class_counts, summary.validation.class_counts) == ([4, 4, 4], [2, 2, 0])


def test_copies_stay_together_even_if_resized_and_compressed(tmp_path):
    for seed in range(60):
        field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(64, 64, 3)), (3, 3, 0))
        picture = Image.fromarray((128 + 40 * field / field.std()).clip(0, 255).astype(np.uint8))
        folder = tmp_path / "ab"[seed % 2]
        folder.mkdir(exist_ok=True)
        picture.save(folder / f"{seed}.png")
        picture.resize((48, 48)).save(folder / f"{seed} copy.jpg", quality=85)
    data = ClassificationData(tmp_path)
    for part in (data.training, data.validation):
        files = paths(part)
        assert {file.replace(" copy.jpg", ".png") for file in files if file.endswith("jpg")} == {
            file for file in files if file.endswith("png")
        }
    assert len(data.validation) >= 12


def test_class_folders_as_people_keep_them(tmp_path):
    for seed, (suffix, mode, shape) in enumerate(
        [(".JPG", "RGB", (32, 32)), (".png", "RGBA", (19, 40)), (".tif", "L", (90, 80))] * 3
    ):
        for name in ("forest", "water"):
            save_picture(tmp_path / f"{name} é" / f"image {seed}{suffix}", cover(name, seed, shape), mode)
    for litter in (".DS_Store", "forest é/Thumbs.db", "forest é/._image 1.png"):
        (tmp_path / litter).write_bytes(b"\0")
    (tmp_path / ".ipynb_checkpoints").mkdir()
    data = ClassificationData(tmp_path)
    images = next(data.training_batches(16, 0, zoom=(1, 1.5)))["image"]
    assert (data.classes, images.shape, bool(images.isfinite().all())) == (
        ["forest é", "water é"],
        (16, 3, 32, 32),
        True,
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda root: write_classes(root, range(5), ["forest"]), "has 1 class folders"),
        (lambda root: write_classes(root, range(1)), "too few different images"),
        (lambda root: None, "holds no folder of images"),
        (lambda root: (write_classes(root, range(5)) / "sand/0003.png").write_text("no"), "Cannot read .*0003.png"),
        (
            lambda root: [write_classes(root / "train", [1]), write_classes(root / "val", [2], ["trees"])],
            "the class trees",
        ),
    ],
)
def test_bad_class_folders_are_refused(tmp_path, make, message):
    make(tmp_path)
    with pytest.raises(InputError, match=message):
        ClassificationData(tmp_path)


def test_resizing_neither_spreads_nodata_nor_lets_it_in():
    valid = np.arange(64) >= np.full((64, 1), 32)
    image = cut_image(Pixels(100 * valid[None].astype(np.uint8), valid), Window(0, 0, 64, 64), 16)
    assert image[..., :8].isnan().all()
    torch.testing.assert_close(image[..., 8:], torch.full((1, 16, 8), 100.0))


@pytest.mark.parametrize("side", [16, 40, 64])
@pytest.mark.parametrize(("dtype", "whole"), [(np.uint8, True), (np.uint8, False), (np.uint16, True)])
def test_training_crops_are_those_of_prediction_but_for_rounding(side, dtype, whole):
    values, valid = np.random.default_rng(0).integers(80, 170, (4, 50, 60)).astype(dtype), np.ones((50, 60), bool)
    valid[:9] = whole
    crops = [cut(Pixels(values, valid), Window(3, 11, 43, 51), side).float() for cut in (cut_rounded, cut_image)]
    torch.testing.assert_close(*crops, rtol=0, atol=1.3 if whole and dtype == np.uint8 else 0, equal_nan=True)
