"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    str, Argument(metavar="DATA", help="A folder of images and masks, a folder of class folders, or a scene.")
]
Model = Annotated[str, Argument(metavar="MODEL", help="A run folder or a model file.")]
Labels = Annotated[str | None, Option(metavar="FILE", help="For a scene: landslide polygons, or a mask raster.")]
Layer = Annotated[str | None, Option(metavar="NAME", help="The layer of --labels, if it has several.")]
MappedArea = Annotated[str | None, Option(metavar="FILE", help="Polygons around the ground that was mapped.")]
Bands = Annotated[str | None, Option(metavar="LIST", help="Bands by number or name, in the model's order: 3,2,1.")]
Threshold = Annotated[
    float | None, Option(help="The probability from which a pixel is a landslide. Default: the model's.")
]
Overlap = Annotated[float | None, Option(help="The share of a side that windows have in common. Default: the model's.")]
NativeResolution = Annotated[bool, Option("--native-resolution", help="Do not resample to the model's pixel size.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that are already in --out.")]
Recipe = Annotated[str | None, Option(metavar="NAME_OR_FILE", help="A built-in recipe, or a YAML file of settings.")]
Pretrained = Annotated[
    bool | None, Option(help="Start from pretrained weights. Default: only models named as in timm.")
]
Minutes = Annotated[float | None, Option(help="Fit the schedule of a run into this time.")]
Steps = Annotated[int | None, Option(help="The length of the schedule. Default: by the amount of data.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def band_list(text: str | None) -> list[str] | None:
    return None if text is None else [band.strip() for band in text.split(",")]
