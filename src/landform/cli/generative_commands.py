"""The commands for synthetic images and for heat maps."""

import json
from typing import Annotated, Any

from typer import Argument, Option

import landform
from landform.cli import options
from landform.errors import InputError
from landform.report.tables import as_text

BaseUrl = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server that runs --llm.")]
Llm = Annotated[str | None, Option(metavar="NAME", help="A vision-language model. Default: a small local one.")]
Weights = Annotated[str | None, Option(metavar="NAME_OR_PATH", help="On the hub, or local.")]


def _pair(text: str | None, option: str) -> tuple[int, int] | None:
    if text is None:
        return None
    if len(parts := text.replace(",", " ").split()) != 2 or not all(part.isdecimal() for part in parts):
        raise InputError(f"{option} is {text!r}; expected two whole numbers, such as 90,180.")
    return int(parts[0]), int(parts[1])


def augment(
    data: Annotated[str, Argument(metavar="DATA", help="Class folders of 8-bit RGB images.")],
    out: options.Out,
    super_resolution: Annotated[bool, Option(help="Add an enlarged copy of each training image.")] = True,
    describe: Annotated[bool, Option(help="Put a description of each image into its prompt.")] = True,
    diffusion: Annotated[bool, Option(help="Add images made by Stable Diffusion.")] = True,
    gate: Annotated[bool, Option(help="Reject poor images, and report KID.")] = True,
    balance: Annotated[bool, Option(help="Fill up the smaller classes.")] = True,
    per_source: Annotated[int | None, Option(help="Diffusion images for each source. Default: 2.")] = None,
    upscaler: Weights = None,
    checkpoint: Weights = None,
    controlnet: Weights = None,
    lora: Weights = None,
    lora_weight: Annotated[float | None, Option(help="Default: 1.")] = None,
    llm: Llm = None,
    base_url: BaseUrl = None,
    prompt: Annotated[str | None, Option(help="The start of every prompt.")] = None,
    negative_prompt: Annotated[str | None, Option(help="What to avoid.")] = None,
    size: Annotated[int | None, Option(help="The longer side of a diffusion image. Default: 1024.")] = None,
    steps: Annotated[int | None, Option(help="Default: 30.")] = None,
    guidance: Annotated[float | None, Option(help="Default: 7.")] = None,
    strength: Annotated[float | None, Option(help="How far to go from the source, 0 to 1. Default: 0.6.")] = None,
    control_weight: Annotated[float | None, Option(help="Of the edges. Default: 1.")] = None,
    canny: Annotated[str | None, Option(metavar="LOW,HIGH", help="Default: 90,180.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    device: options.Device = "auto",
) -> None:
    """Add synthetic images to a dataset's training split. Run it again to carry on."""
    given: dict[str, Any] = locals() | {"canny": _pair(canny, "--canny")}
    result = landform.augment(**{name: value for name, value in given.items() if value is not None})
    print(as_text(result.classes))
    print(f"The dataset, its manifest and a contact sheet are in {result.folder}")


def kid(
    first: Annotated[str, Argument(metavar="FOLDER")],
    second: Annotated[str, Argument(metavar="FOLDER")],
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Give the kernel Inception distance between two folders of images."""
    result = landform.kid(first, second, device=device)
    text = "KID {kid:.5f} +- {std:.5f}, unscaled, on subsets of {subset_size} images, with {extractor}"
    print(json.dumps(result) if as_json else text.format(**result))


def explain(
    model: options.Model,
    images: Annotated[
        list[str], Argument(metavar="IMAGES...", help="Files, or folders; class folders give the class.")
    ],
    out: options.Out,
    also: Annotated[list[str] | None, Option(metavar="MODEL", help="Another model, as a further column.")] = None,
    class_name: Annotated[str | None, Option("--class", metavar="NAME", help="The class to explain.")] = None,
    pixel: Annotated[str | None, Option(metavar="X,Y", help="Show where DCNv4 samples for this pixel.")] = None,
    most: Annotated[int, Option(help="The most images to explain.")] = 64,
    bands: options.Bands = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Write Grad-CAM heat maps, and score how faithful they are."""
    maps = landform.explain(
        [model, *(also or [])],
        images,
        out=out,
        class_name=class_name,
        pixel=_pair(pixel, "--pixel"),
        most=most,
        bands=options.band_list(bands),
        device=device,
        overwrite=overwrite,
    )
    from landform.explanation.records import mean_faithfulness  # pydantic would slow down --help.

    rows = [
        {"model": name, "maps": sum(entry.model == name for entry in maps)}
        | {key: f"{mean:.3f}" for key, mean in means.items()}
        for name, means in mean_faithfulness(maps).items()
    ]
    print(as_text(rows))
    print(f"Lower deletion and higher insertion are more faithful. The overlays and grid.png are in {out}")


def judge(
    folder: Annotated[str, Argument(metavar="DIR", help="A folder that `landform explain` wrote.")],
    llm: Llm = None,
    base_url: BaseUrl = None,
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Have a language model score heat maps from 0 to 3."""
    result = landform.judge(folder, base_url=base_url, device=device, **({"llm": llm} if llm else {}))
    if as_json:
        print(json.dumps(result))
        return
    print(
        as_text(
            [
                {
                    key: f"{cell:.2f}" if isinstance(cell, float) else "-" if cell is None else cell
                    for key, cell in row.items()
                }
                for row in result["models"]
            ]
        )
    )
    print(f"The scores are model-labelled, by {result['judge']}. The margin is half of a 95 % interval.")
