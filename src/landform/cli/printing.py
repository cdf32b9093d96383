"""Results as text on standard output."""

import json
from typing import TYPE_CHECKING

from landform.report.tables import as_text, in_percent, label

if TYPE_CHECKING:
    from landform.mapping.scoring import Evaluation
    from landform.training.run import Run
    from landform.workflows.map import Map


def print_run(run: "Run") -> None:
    score = f"{label(run.main_score)} {100 * run.best[run.main_score]:.1f} %"
    print(f"Best validation {score}, at step {run.best['step']}; saved in {run.folder}")


def evaluation_as_json(result: "Evaluation") -> str:
    return json.dumps(
        result.scores | {"split": result.split, "per_class": result.per_class, "confusion": result.confusion.tolist()}
    )


def print_evaluation(result: "Evaluation") -> None:
    for key, score in result.scores.items():
        print(f"{label(key):<10}{100 * score:6.2f} %")
    if "oa" in result.scores or len(result.classes) > 2:
        print(f"\n{as_text(in_percent(result.per_class))}")


def print_map(result: "Map") -> None:
    if (slides := result.landslides) is None:
        print(as_text([{**row, "share": f"{row['share']:.1%}"} for row in result.areas or []]))
        print(f"The map is in {result.folder}")
    elif "area_m2" in slides:
        print(f"{len(slides):,} landslides, {slides['area_m2'].sum() / 1e6:,.3f} km2, in {result.folder}")
    else:
        print(f"{len(slides):,} landslides, {slides['area_px'].sum():,.0f} pixels (no CRS), in {result.folder}")
