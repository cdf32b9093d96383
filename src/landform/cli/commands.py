"""One function for each command. None imports torch before it runs."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer
from typer.core import TyperCommand

import landform
from landform.cli import options
from landform.cli.printing import evaluation_as_json, print_evaluation, print_map, print_run
from landform.report.tables import as_text

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(landform.__version__)
        raise Exit


@app.callback()
def _landform(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Map landslides and land cover from imagery."""


@app.command()
def demo(
    out: Annotated[str, Option(metavar="DIR", help="The folder for the scene, the run and the map.")] = "demo",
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
    model: Annotated[str | None, Option(metavar="NAME", help="Default: a size that suits the device.")] = None,
    recipe: options.Recipe = None,
    pretrained: options.Pretrained = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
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
        recipe=recipe,
        pretrained=pretrained,
        minutes=minutes,
        steps=steps,
        seed=seed,
        device=device,
        overwrite=overwrite,
    )
    print_run(run)


@app.command()
def evaluate(
    model: options.Model,
    data: options.Data,
    labels: options.Labels = None,
    layer: options.Layer = None,
    mapped_area: options.MappedArea = None,
    bands: options.Bands = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, val, test or all. Default: the most held-out.")
    ] = None,
    out: Annotated[str | None, Option(metavar="DIR", help="A folder for error maps and the confusion matrix.")] = None,
    threshold: options.Threshold = None,
    overlap: options.Overlap = None,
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
        print(evaluation_as_json(result))
    else:
        print_evaluation(result)


@app.command("map")
def map_scenes(
    scenes: Annotated[list[str], Argument(metavar="SCENE...", help="GeoTIFFs, or other rasters that GDAL opens.")],
    out: Annotated[str, Option(metavar="DIR", help="The folder for the results.")],
    model: Annotated[str, Option("--model", metavar="MODEL", help="A run folder or a model file.")],
    bands: options.Bands = None,
    threshold: options.Threshold = None,
    overlap: options.Overlap = None,
    native_resolution: options.NativeResolution = False,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Map scenes into rasters, and a landslide inventory or the area of each class."""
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


@app.command()
def classify(
    model: options.Model,
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Files, or folders to search for them.")],
    csv: Annotated[str | None, Option(metavar="FILE", help="Write the table as CSV.")] = None,
    bands: options.Bands = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Give each image one label."""
    rows = landform.classify(model, images, csv=csv, bands=options.band_list(bands), device=device, overwrite=overwrite)
    print(json.dumps(rows) if as_json else f"{len(rows):,} labels are in {csv}" if csv else as_text(rows))


class _ModelsInARow(TyperCommand):
    """Lets one --models take several names, which the parser has no form for."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            if (
                joined[-2:-1] == ["--models"]
                and not word.startswith("-")
                and (joined[0] != "--models" or not Path(word).is_dir())
            ):
                joined.append("--models")
            joined.append(word)
        return super().parse_args(ctx, joined)


@app.command(cls=_ModelsInARow)
def compare(
    data: Annotated[str, Argument(metavar="DATA", help="A dataset's folder.")],
    models: Annotated[list[str], Option(metavar="NAME...", help="The models, separated by spaces or commas.")],
    out: Annotated[str, Option(metavar="DIR", help="The folder for the runs and the report.")],
    seeds: Annotated[int, Option(help="How many runs each model gets.")] = 3,
    recipe: options.Recipe = None,
    bands: options.Bands = None,
    pretrained: options.Pretrained = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    device: options.Device = "auto",
) -> None:
    """Train and score several models. Run it again to carry on."""
    result = landform.compare(
        data,
        models=",".join(models).replace(",", " ").split(),
        out=out,
        seeds=seeds,
        recipe=recipe,
        bands=options.band_list(bands),
        pretrained=pretrained,
        minutes=minutes,
        steps=steps,
        device=device,
    )
    print(as_text(result.table))
    print(f"All tables and figures are in {result.folder / 'results.html'}")


@app.command("list")
def list_names() -> None:
    """List the models and the built-in recipes."""
    print("Segmentation models:", *landform.list_models("segmentation"), sep="\n  ")
    print("Classifiers (and any of timm's):", *landform.list_models("classification"), sep="\n  ")
    print("Recipes:", *landform.list_recipes(), sep="\n  ")


@app.command()
def doctor() -> None:
    """List devices and back ends, and check each against the reference."""
    findings = landform.doctor()
    print(as_text([finding._asdict() for finding in findings]))
    if any(finding.status == "failed" for finding in findings):
        raise Exit(1)
