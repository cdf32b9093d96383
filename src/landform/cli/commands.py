"""One function for each command. None imports torch before it runs."""

import json
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import landform
from landform.cli import options
from landform.cli.printing import print_evaluation, print_map

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(landform.__version__)
        raise Exit


@app.callback()
def _landform(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Map landslides and land cover from imagery."""


@app.command()
def demo(
    out: Annotated[
        str, Option(metavar="DIR", help="The folder for the scene, the run and the map.")
    ] = "demo",
    minutes: Annotated[float, Option(help="The time for training.")] = 1.25,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train on part of a synthetic scene and map the rest."""
    result = landform.demo(out, minutes=minutes, device=device, overwrite=overwrite)
    print_evaluation(result.evaluation)
    print_map(result.map)


@app.command()
def train(
    data: options.Data,
    out: Annotated[str, Option(metavar="RUN", help="The run folder.")],
    labels: options.Labels = None,
    layer: options.Layer = None,
    mapped_area: options.MappedArea = None,
    bands: options.Bands = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="Default: a size that suits the device.")
    ] = None,
    minutes: Annotated[float | None, Option(help="Fit the schedule into this time.")] = None,
    steps: Annotated[
        int | None, Option(help="The length of the schedule. Default: by the amount of data.")
    ] = None,
    seed: Annotated[int, Option(help="For the first weights and the order of the data.")] = 0,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Check the data, derive a plan and train a model."""
    run = landform.train(
        data,
        out=out,
        labels=labels,
        layer=layer,
        mapped_area=mapped_area,
        bands=options.band_list(bands),
        model=model,
        minutes=minutes,
        steps=steps,
        seed=seed,
        device=device,
        overwrite=overwrite,
    )
    print(
        f"Best validation {run.main_score} {run.best[run.main_score]:.3f}, at step {run.best['step']}; saved in {run.folder}"
    )


@app.command()
def evaluate(
    model: options.Model,
    data: options.Data,
    labels: options.Labels = None,
    layer: options.Layer = None,
    mapped_area: options.MappedArea = None,
    bands: options.Bands = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, val or test. Default: the last that exists.")
    ] = None,
    out: Annotated[str | None, Option(metavar="DIR", help="A folder for green/red/blue error maps.")] = None,
    threshold: options.Threshold = None,
    overlap: options.Overlap = 0.25,
    native_resolution: options.NativeResolution = False,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Score a model against labelled data."""
    result = landform.evaluate(
        model,
        data,
        labels=labels,
        layer=layer,
        mapped_area=mapped_area,
        bands=options.band_list(bands),
        split=split,
        out=out,
        threshold=threshold,
        overlap=overlap,
        native_resolution=native_resolution,
        device=device,
        overwrite=overwrite,
    )
    if as_json:
        print(
            json.dumps(
                result.scores
                | {"split": result.split, "classes": result.classes, "confusion": result.confusion.tolist()}
            )
        )
    else:
        print_evaluation(result)


@app.command("map")
def map_scenes(
    scenes: Annotated[
        list[str], Argument(metavar="SCENE...", help="GeoTIFFs, or other rasters that GDAL opens.")
    ],
    out: Annotated[str, Option(metavar="DIR", help="The folder for the results.")],
    model: Annotated[str, Option("--model", metavar="MODEL", help="A run folder or a model file.")],
    bands: options.Bands = None,
    threshold: options.Threshold = None,
    overlap: options.Overlap = 0.25,
    native_resolution: options.NativeResolution = False,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Map scenes into rasters and a landslide inventory."""
    for result in landform.map_scenes(
        scenes,
        out=out,
        model=model,
        bands=options.band_list(bands),
        threshold=threshold,
        overlap=overlap,
        native_resolution=native_resolution,
        device=device,
        overwrite=overwrite,
    ):
        print_map(result)
