"""Results as text on standard output."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from landform.workflows.evaluate import Evaluation
    from landform.workflows.map import Map

SCORE_NAMES = {"iou": "IoU", "precision": "precision", "recall": "recall", "f1": "F1", "mf1": "mF1"}


def print_evaluation(evaluation: "Evaluation") -> None:
    for key, name in SCORE_NAMES.items():
        if key in evaluation.scores:
            print(f"{name:<10}{100 * evaluation.scores[key]:6.2f} %")


def print_map(result: "Map") -> None:
    if (slides := result.landslides) is None:
        print(f"Classes and probabilities are in {result.folder}")
        return
    area = (
        f"{slides['area_m2'].sum() / 1e6:,.3f} km2"
        if "area_m2" in slides
        else f"{slides['area_px'].sum():,.0f} pixels (no CRS)"
    )
    print(f"{len(slides):,} landslides, {area}, in {result.folder / 'inventory.gpkg'}")
