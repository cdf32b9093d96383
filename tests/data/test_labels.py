import numpy as np
import pytest
from affine import Affine

from landform import InputError
from landform.data.labels import BINARY, Encoding, MaskFile
from landform.raster.scene import Scene
from tests.samples import UTM, chip, save_picture, write_raster

MASK = chip(0)[1]


def classes_in(path, image=None):
    grid = Scene.open(image or path).grid
    values = MaskFile(str(path), grid).read(grid.window)
    return Encoding.infer([set(values.flat)]).apply(values)


@pytest.mark.parametrize(
    ("array", "mode"),
    [
        (MASK, "L"),
        (MASK * 255, "L"),
        (MASK * 255, "1"),
        (MASK * 255, "RGB"),
        (MASK * 255, "RGBA"),
        (MASK[..., None] * np.uint8([255, 0, 0]), "RGB"),
        (MASK[..., None] * np.uint8([255, 0, 0]), "P"),
        (np.dstack([np.full((32, 32, 3), 255, np.uint8), MASK * 255]), "RGBA"),
    ],
)
def test_masks_as_people_save_them(tmp_path, array, mode):
    assert np.array_equal(classes_in(save_picture(tmp_path / "mask.png", array, mode)), MASK)


def test_255_beside_0_and_1_is_ignored(tmp_path):
    mask = MASK.copy()
    mask[0] = 255
    assert np.array_equal(classes_in(save_picture(tmp_path / "mask.png", mask)), mask)
    assert Encoding.infer([{0, 1, 255}]).describe() == "0 = background, 1 = landslide, 255 = ignored"


def test_nodata_is_ignored_unless_it_is_zero(tmp_path):
    assert np.array_equal(classes_in(write_raster(tmp_path / "a.tif", MASK[None], nodata=0)), MASK)
    holed = np.where(np.eye(32), -9999, MASK.astype(np.float32))
    assert np.array_equal(
        classes_in(write_raster(tmp_path / "b.tif", holed[None], nodata=-9999)), np.where(np.eye(32), 255, MASK)
    )


@pytest.mark.parametrize("nodata", [None, 0])
def test_a_mask_on_another_grid_is_warped(tmp_path, nodata):
    image = write_raster(
        tmp_path / "image.tif", np.ones((1, 64, 80), np.uint8), transform=UTM["transform"] @ Affine.scale(0.5)
    )
    labels = classes_in(write_raster(tmp_path / "mask.tif", MASK[None], nodata=nodata), image)
    assert np.array_equal(labels[:, :64], MASK.repeat(2, 0).repeat(2, 1))
    assert (labels[:, 64:] == 255).all()


def test_several_classes_keep_their_values_as_names():
    encoding = Encoding.infer([{10, 30}, {20, 255}])
    assert encoding.classes == ("10", "20", "30")
    assert Encoding.infer([{30}], encoding.classes).class_of == {30: 2}


@pytest.mark.parametrize(
    ("found", "classes", "message"),
    [
        ([{0, 1}, {0, 255}], None, "none holds both"),
        ([set(range(200))], None, "lossy compression"),
        ([{0, 1, 2, 3, 251, 253, 254, 255}], None, "lossy compression"),
        ([{1, 2}], None, "expected 0 for the background"),
        ([{0, 1, 2}], BINARY, "the model's classes"),
    ],
)
def test_ambiguous_values_are_refused(found, classes, message):
    with pytest.raises(InputError, match=message):
        Encoding.infer(found, classes)
