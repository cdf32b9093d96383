"""A scene that is a folder of single-band files, such as a Sentinel-2 product."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from landform.errors import InputError
from landform.raster.clouds import CloudRaster, is_scene_classification
from landform.raster.names import COMMON_NAMES, SENTINEL_BANDS
from landform.raster.scene import Band, Scene

_SUFFIXES = {".tif", ".tiff", ".jp2"}
_BAND_IN_NAME = re.compile(rf"(?<![a-z0-9])(b\d\d?a?|tci|{'|'.join(COMMON_NAMES)})(?![a-z0-9])")
_MOST_FILES = 5000


def _finest(files: list[Path]) -> Scene:
    """A product has some bands at several resolutions."""
    scenes = sorted(map(Scene.open, files), key=lambda scene: -scene.grid.width)
    if len(scenes) > 1 and scenes[0].grid.width == scenes[1].grid.width:
        raise InputError(f"{scenes[0].path} and {scenes[1].path} are the same band; expected one scene in a folder.")
    return scenes[0]


def _sentinel_units(folder: Path) -> dict[str, tuple[float, float]]:
    """Each band's scale and offset to reflectance, from the product's metadata, which may lie above the folder."""
    places = [
        folder,
        *folder.glob("*.SAFE"),
        *(parent for parent in folder.resolve().parents if parent.suffix == ".SAFE"),
    ]
    if not (found := [file for place in places for file in place.glob("MTD_MSIL*.xml")]):
        return {}
    try:
        root = ElementTree.parse(found[0]).getroot()
        (divisor,) = [
            float(node.text or "")
            for tag in ("BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE")
            for node in root.iter(tag)
        ]
        nodes = [node for tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET") for node in root.iter(tag)]
        offsets = {int(node.attrib["band_id"]): float(node.text or "") for node in nodes}
        return {name: (1 / divisor, offsets.get(number, 0) / divisor) for number, name in enumerate(SENTINEL_BANDS)}
    except (ElementTree.ParseError, ValueError, KeyError, ZeroDivisionError) as error:
        raise InputError(
            f"Cannot read the scale and offsets from {found[0]}: {error}. Download the product again."
        ) from error


def open_band_folder(folder: Path, *, true_colour: bool = False) -> Scene:
    """The bands named in the files' names, on the finest grid among them. A scene classification hides clouds.

    With `true_colour`, a product's 8-bit picture is taken if it has one.
    """
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in _SUFFIXES
        and not file.name.startswith(".")
        and "QI_DATA" not in file.relative_to(folder).parts
    ]
    by_name: dict[str, list[Path]] = {}
    for file in files[:_MOST_FILES]:
        if names := _BAND_IN_NAME.findall(file.stem.casefold()):
            by_name.setdefault(names[-1].upper() if re.fullmatch(r"b\d+a?", names[-1]) else names[-1], []).append(file)
    picture = by_name.pop("tci", None)
    if len(files) > _MOST_FILES or not (by_name or picture):
        raise InputError(
            f"{folder} holds {len(files)} rasters; expected at most {_MOST_FILES}, with a band in each name, "
            f"such as B04.jp2 or "
            "red.tif. To map several scenes, list their files."
        )
    classes = [file for file in files if is_scene_classification(file)]
    clouds = CloudRaster(_finest(classes).path, scene_classes=True) if classes else None
    if picture and (true_colour or not by_name):
        return replace(_finest(picture), path=str(folder), clouds=clouds, zero_is_nodata=True)

    order = [*SENTINEL_BANDS, *COMMON_NAMES]
    names = sorted(by_name, key=lambda name: (order.index(name) if name in order else len(order), len(name), name))
    scenes, units = [_finest(by_name[name]) for name in names], _sentinel_units(folder)
    bands: list[Band] = []
    for name, scene in zip(names, scenes, strict=True):
        if len(scene.bands) > 1:
            raise InputError(
                f"{scene.path} has {len(scene.bands)} bands; expected one in each file of a folder that is a scene."
            )
        band = scene.bands[0]._replace(number=len(bands) + 1, name=name)
        if name in units and (band.scale, band.offset) == (1, 0):  # The file's own tags say the same.
            band = band._replace(scale=units[name][0], offset=units[name][1])
        bands.append(band)
    finest = min(scenes, key=lambda scene: (scene.grid.pixel_size() or (1 / scene.grid.width,))[0])
    eight_bit, sentinel = all(scene.eight_bit for scene in scenes), set(names) <= set(SENTINEL_BANDS)
    return Scene(
        str(folder), finest.grid, tuple(bands), tuple(bands), eight_bit, clouds=clouds, zero_is_nodata=sentinel
    )
