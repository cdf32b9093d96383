"""`landform map`."""

from collections.abc import Sequence
from pathlib import Path

from landform.allocator import reusing_memory
from landform.checkpoint import TrainedModel, as_model
from landform.errors import InputError
from landform.files import PathLike, Paths, as_list, check_inputs_survive, check_output
from landform.inventory.areas import class_areas
from landform.mapping.choice import make_predictor
from landform.mapping.job import Job, describe_bands, open_for
from landform.mapping.rasters import CLASSES, PROBABILITY
from landform.mapping.segmenter import Segmenter
from landform.raster.bands import BandChoice
from landform.raster.opening import band_reader, display_name
from landform.raster.terrain import Terrain
from landform.raster.vectors import Polygons
from landform.report.map_page import MapPage
from landform.report.overviews import View, probability_colours
from landform.report.tables import label
from landform.workflows.results import MAP_FILES, Map, check_inventory_options, describe_crs, finish, replacing


def map_scenes(
    scenes: Paths,
    *,
    out: PathLike,
    model: PathLike | TrainedModel,
    bands: BandChoice = None,
    dem: PathLike | None = None,
    aoi: PathLike | None = None,
    clouds: PathLike | None = None,
    before: PathLike | None = None,
    before_clouds: PathLike | None = None,
    min_area: float = 0,
    formats: Sequence[str] = (),
    threshold: float | None = None,
    overlap: float | None = None,
    native_resolution: bool = False,
    device: str = "auto",
    overwrite: bool = False,
) -> list[Map]:
    """Streams scenes through a model, and writes rasters on each one's grid, polygons in its CRS, and a report.

    Every scene is checked before the first is mapped.

    Args:
        scenes: One or several: files or URLs that GDAL opens, or folders of single-band files.
        out: The folder for the results. Several scenes each get a folder in it.
        model: A run folder, a model file or a loaded model.
        bands: The bands that match the model's, in its order. By default they are matched by name.
        dem: Heights on any grid, for the landslides' attributes and for a model that takes slope and elevation.
        aoi: Polygons around the ground to map.
        clouds: Polygons or a mask of what is not observed. By default a product's SCL file; "none" for no mask.
        before: A scene from before the event. Each landslide is then marked by how it has changed.
        before_clouds: As `clouds`, for that scene.
        min_area: Square metres. Smaller landslides are left out of the inventory, but not out of the rasters.
        formats: Further formats for the inventory: "geojson", "shapefile" or "csv".
        threshold: The probability from which a pixel is a landslide. By default, the model's.
        overlap: The share of a side that neighbouring windows have in common.
        native_resolution: Does not resample scenes to the model's pixel size.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        overwrite: Replaces a map that is already in `out`.
    """
    paths = as_list(scenes)
    folders = _folders(paths, Path(out))
    for folder in folders:
        check_inputs_survive([*paths, dem, aoi, clouds, before, before_clouds], folder, MAP_FILES)
        check_output(folder, MAP_FILES, overwrite=overwrite)
    if before_clouds and not before:
        raise InputError("--before-clouds needs --before.")
    model = as_model(model)
    predictor = make_predictor(
        model, device=device, threshold=threshold, overlap=overlap, native_resolution=native_resolution
    )
    terrain, jobs = None if dem is None else Terrain.open(dem), []
    for path in paths:
        scene = open_for(predictor, path, bands=bands, terrain=terrain, clouds=clouds)
        check_inventory_options(min_area, formats, scene.grid)
        earlier = (
            open_for(predictor, before, bands=bands, terrain=terrain, clouds=before_clouds, grid=scene.grid)
            if before
            else None
        )
        jobs.append(Job(predictor, scene, earlier, Polygons.read(aoi, scene.grid) if aoi else None, terrain))
        if (before or min_area or formats) and not jobs[-1].finds_landslides:
            raise InputError("--before, --min-area and --format are for landslides, but this is a model of land cover.")

    given = {"DEM": dem, "Area of interest": aoi, "Cloud mask": clouds, "Before the event": before}
    inputs = {name: Path(display_name(path)).name for name, path in given.items() if path}
    if min_area:
        inputs["Least area"] = f"{min_area:,g} m²"
    results = []
    for job, folder in zip(jobs, folders, strict=True):
        with replacing(folder, MAP_FILES) as draft:
            with reusing_memory():
                job.write_rasters(draft)
            results.append(Map(folder, finish(draft, _page(job, draft, min_area, _method(job) | inputs), formats)))
    return results


def _folders(paths: Sequence[PathLike], out: Path) -> list[Path]:
    if len(paths) == 1:
        return [out]
    names = [Path(display_name(path)).absolute().stem for path in paths]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return [out / name for name in names]


def _page(job: Job, folder: Path, min_area: float, method: dict[str, str]) -> MapPage:
    """Writes the inventory, and gathers what the report shows."""
    with reusing_memory():
        totals = job.write_inventory(folder, min_area) if job.finds_landslides else None
    view = View(job.scene.grid, job.extent)
    page = MapPage(Path(job.scene.path).absolute().name, view, method, {"scene": view.picture(job.scene)}, totals)
    if job.before:
        page.pictures["before"] = view.picture(job.before, most_bytes=1_200_000)
    if totals and len(job.classes) == 2:
        page.pictures["probability"] = view.overlay(folder / PROBABILITY, probability_colours(), smooth=True)
        return page
    with band_reader(folder / CLASSES) as read:
        page.class_areas, page.class_colours = class_areas(read, job.scene.grid, job.classes), job.colours
    colours = [(*colour[:3], 0 if totals and value == 0 else 170) for value, colour in enumerate(job.colours)]
    page.pictures["classes"] = view.overlay(folder / CLASSES, colours)
    return page


def _method(job: Job) -> dict[str, str]:
    predictor, model, grid = job.predictor, job.predictor.model, job.scene.grid
    size = " of {1:.3g} x {0:.3g} m".format(*pixel) if (pixel := grid.pixel_size()) else ""
    name = "f1" if model.info.task == "segmentation" else "oa"
    method = {
        "Scene": f"{grid.width:,} x {grid.height:,} pixels{size}; {describe_crs(grid.crs)}",
        "Bands": describe_bands(job.scene),
        "Model": model.identity() + (f", trained at {model.pixel_size:g} m" if model.pixel_size else ""),
        "Accuracy": "Not measured on this scene, and the result has not been reviewed.",
    }
    if name in model.info.validation:
        method["Accuracy"] += (
            f" On the model's own validation data, {label(name)} was {100 * model.info.validation[name]:.1f} %."
        )
    if isinstance(predictor, Segmenter):
        threshold = f"; landslide from probability {predictor.threshold:g}" if len(job.classes) == 2 else ""
        method["Windows"] = f"{predictor.windows.side} pixels, {predictor.windows.overlap:.0%} overlap{threshold}"
    if note := predictor.check(job.scene):
        method["Resolution"] = f"The scene {note}."
    return method | ({"Cloud mask": "the product's scene classification"} if job.scene.clouds else {})
