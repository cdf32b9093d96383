"""What `map` and `inventory` share: their files, and the result that they return."""

import datetime
import html
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import geopandas
import pyproj

from landform.errors import InputError
from landform.inventory.areas import AREAS
from landform.inventory.geopackage import INVENTORY, LANDSLIDES
from landform.mapping.rasters import BEFORE, CLASSES, CONFIDENCE, PROBABILITY
from landform.raster.grid import Grid
from landform.report.exports import FORMAT_FILES, check_formats, export
from landform.report.map_page import REPORT, MapPage
from landform.report.tables import Rows, write_csv
from landform.resuming import Request

SUMMARY = "summary.json"
INVENTORY_FILES = (INVENTORY, REPORT, SUMMARY, *(name for names in FORMAT_FILES.values() for name in names))
MAP_FILES = (PROBABILITY, CONFIDENCE, CLASSES, BEFORE, AREAS, *INVENTORY_FILES)


@dataclass(frozen=True)
class Map:
    """What `map_scenes` made of one scene, or `make_inventory` of a file.

    Attributes:
        folder: Holds the files.
        summary: The contents of summary.json: totals, frequency-area statistics and the method.
    """

    folder: Path
    summary: dict[str, Any] = field(repr=False)

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def areas(self) -> Rows | None:
        """The rows of areas.csv, from a model of land cover or of several classes."""
        return self.summary.get("classes")

    def _repr_html_(self) -> str:
        page = html.escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe srcdoc="{page}" sandbox="allow-scripts" width="100%" height="800" style="border:0"></iframe>'

    @cached_property
    def landslides(self) -> geopandas.GeoDataFrame | None:
        """The inventory, read on first use; None for land cover."""
        return geopandas.read_file(self.folder / INVENTORY, layer=LANDSLIDES) if "landslides" in self.summary else None


def check_inventory_options(min_area: float, formats: Sequence[str], grid: Grid) -> None:
    if not 0 <= min_area < math.inf or (min_area and not grid.on_earth):
        raise InputError(f"--min-area is {min_area}; expected square metres, 0 or more, and an input with a CRS.")
    check_formats(formats, on_earth=grid.on_earth)


def describe_crs(crs: Any) -> str:
    return pyproj.CRS(crs).name if crs else "no CRS, so sizes are in pixels"


def remove_stale(folder: Path, names: Sequence[str], draft: Path) -> None:
    """Removes those files of an overwritten result that the new one, in `draft`, does not have."""
    for name in names:
        if not (draft / name).exists():
            (folder / name).unlink(missing_ok=True)


def finish(draft: Path, page: MapPage, formats: Sequence[str], *, request: Request | None = None) -> dict[str, Any]:
    """Writes the report, the summary and the exports, and returns the summary."""
    made: Mapping[str, str] = {"Made": f"{datetime.date.today()}, with landform {version('landform')}"}
    page.method = {**page.method, **made}
    summary = {"format_version": 1, **(page.totals.as_json() if page.totals else {}), "method": page.method}
    if page.totals:
        export(draft / INVENTORY, formats)
    if page.class_areas:
        write_csv(draft / AREAS, page.class_areas)
        summary["classes"] = page.class_areas
    if request:
        summary["request"] = request
    (draft / SUMMARY).write_text(json.dumps(summary, indent=2), encoding="utf-8")
    page.write(draft)
    return summary
