"""Small rasters and datasets for tests."""

import geopandas
import numpy as np
import pyproj
import rasterio
import shapely
from affine import Affine
from PIL import Image

UTM = {"crs": "EPSG:32645", "transform": Affine(10, 0, 500_000, 0, -10, 3_000_000)}


def write_raster(path, values, **profile):
    """[bands, H, W] as a GeoTIFF in UTM, unless `profile`, which takes dataset attributes too, differs."""
    attributes = {
        name: profile.pop(name) for name in ("descriptions", "colorinterp", "scales", "offsets") if name in profile
    }
    count, height, width = values.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", width=width, height=height, count=count, dtype=values.dtype, **UTM | {"driver": "GTiff"} | profile
    ) as dataset:
        for name, value in attributes.items():
            setattr(dataset, name, value)
        dataset.write(values)
    return path


def read_raster(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def save_picture(path, array, mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).convert(mode).save(path)
    return path


def chip(seed, shape=(32, 32)):
    """An RGB chip, [H, W, 3], with one bright square, and the 0/1 mask of that square."""
    random = np.random.default_rng(seed)
    mask = np.zeros(shape, dtype=np.uint8)
    top, left = random.integers(np.array(shape) - 12)
    mask[top : top + 12, left : left + 12] = 1
    return (random.integers(20, 80, (*shape, 3)) + 130 * mask[..., None]).astype(np.uint8), mask


def write_chips(folder, seeds, encode=lambda mask: mask * 255):
    for seed in seeds:
        image, mask = chip(seed)
        save_picture(folder / "images" / f"image_{seed}.png", image)
        save_picture(folder / "masks" / f"mask_{seed}.png", encode(mask))
    return folder


COLOURS = {"forest": (30, 110, 40), "sand": (210, 190, 130), "water": (30, 60, 170)}


def cover(name, seed, shape=(32, 32)):
    """An RGB picture of one land-cover class."""
    noise = np.random.default_rng([seed, *name.encode()]).integers(-25, 25, (*shape, 3))
    return (np.array(COLOURS[name]) + noise).astype(np.uint8)


def write_classes(folder, seeds, names=None, suffix=".png"):
    """`names` renames the class folders."""
    for name, folder_name in zip(COLOURS, names or COLOURS, strict=False):
        for seed in seeds:
            save_picture(folder / folder_name / f"{seed:04}{suffix}", cover(name, seed))
    return folder


def plane(path, crs, *, slope, aspect, transform=None, **profile):
    """A DEM of one slope, 1000 m high at the corner of the UTM grid, and reaching 1.5 km beyond it each way."""
    corner = pyproj.Transformer.from_crs(UTM["crs"], 4326, always_xy=True).transform(
        UTM["transform"].c, UTM["transform"].f
    )
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(*corner)
    step = 3e-4 if pyproj.CRS(crs).is_geographic else 30 / pyproj.CRS(crs).axis_info[0].unit_conversion_factor
    transform = (
        Affine.translation(x, y)
        @ (transform or Affine.identity())
        @ Affine.scale(step, -step)
        @ Affine.translation(-50, -50)
    )
    places = transform @ tuple(np.mgrid[:100, :100][::-1] + 0.5)
    local = f"+proj=aeqd +lon_0={corner[0]} +lat_0={corner[1]} +datum=WGS84"
    east, north = pyproj.Transformer.from_crs(crs, local, always_xy=True).transform(*places)
    downhill = east * np.sin(np.radians(aspect)) + north * np.cos(np.radians(aspect))
    return write_raster(
        path,
        (1000 - np.tan(np.radians(slope)) * downhill)[None].astype(np.float32),
        crs=crs,
        transform=transform,
        **profile,
    )


def write_product(folder, counts, level, offset):
    """A Sentinel-2 product of 600 m with constant bands, nodata on the right and, at level 2A, cloud on top."""
    product = folder / f"S2B_MSIL{level}_20240101T050211_N0510_R119_T45RUL.SAFE"

    def write(name, metres, values, dtype):
        side = 600 // metres
        image = np.array(values, dtype).reshape(-1, 1, 1) * np.ones((side, side), dtype)
        image[..., side * 9 // 10 :] = 0
        if name == "SCL":
            image[..., side * 9 // 10 :], image[:, :5] = 4, 9
        file = (
            f"R{metres}m/T45RUL_20240101T050211_{name}_{metres}m.jp2"
            if level == "2A"
            else f"T45RUL_20240101T050211_{name}.jp2"
        )
        transform = UTM["transform"] @ Affine.scale(metres / 10)
        write_raster(
            product / "GRANULE/L/IMG_DATA" / file,
            image,
            driver="JP2OpenJPEG",
            transform=transform,
            reversible=True,
            quality=100,
        )

    for name, count in counts.items():
        metres = 10 if name in ("B02", "B03", "B04", "B08") else 60 if name in ("B01", "B09", "B10") else 20
        for copy in {metres} if level == "1C" else set() if name == "B10" else {metres, 60}:
            write(name, copy, count + offset, np.uint16)
    write("TCI", 10, (38, 66, 42), np.uint8)
    if level == "2A":
        write("SCL", 20, 4, np.uint8)
    write_raster(product / "GRANULE/L/QI_DATA/MSK_DETFOO_B04.jp2", np.ones((1, 60, 60), np.uint8), driver="JP2OpenJPEG")
    tag, prefix = ("BOA_ADD_OFFSET", "BOA_") if level == "2A" else ("RADIO_ADD_OFFSET", "")
    offsets = "".join(f'<{tag} band_id="{number}">{-offset}</{tag}>' for number in range(13 if offset else 0))
    scale = f'<{prefix}QUANTIFICATION_VALUE unit="none">10000</{prefix}QUANTIFICATION_VALUE>'
    (product / f"MTD_MSIL{level}.xml").write_text(
        f'<n1:Product xmlns:n1="urn:x"><Image>{scale}{offsets}</Image></n1:Product>'
    )
    return product


def write_polygons(path, boxes, **columns):
    """Boxes of (left, top, right, bottom) pixels of the UTM grid."""
    shapes = geopandas.GeoSeries([shapely.box(*box) for box in boxes], crs=UTM["crs"]).affine_transform(
        UTM["transform"].to_shapely()
    )
    geopandas.GeoDataFrame(columns, geometry=shapes).to_file(path)
    return path
