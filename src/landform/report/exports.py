"""The inventory in other formats."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyogrio

from landform.errors import InputError
from landform.inventory.geopackage import LANDSLIDES
from landform.report.tables import write_lines

_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
FORMAT_FILES = {
    "gpkg": [],
    "geojson": ["inventory.geojson"],
    "shapefile": [f"inventory{suffix}" for suffix in _SHAPEFILE_PARTS],
    "csv": ["inventory.csv"],
}
# A shapefile's column names have at most ten characters.
_SHORT_NAMES = {
    "perimeter_m": "perim_m",
    "perimeter_px": "perim_px",
    "mean_probability": "prob_mean",
    "max_probability": "prob_max",
    "touches_edge": "at_edge",
    "touches_nodata": "at_nodata",
    "elevation_min_m": "elev_min",
    "elevation_max_m": "elev_max",
    "elevation_range_m": "elev_range",
    "slope_mean_deg": "slope_deg",
    "share_before": "shr_before",
}
_ROWS_AT_ONCE = 50_000


def check_formats(formats: Sequence[str], *, on_earth: bool = True) -> None:
    if unknown := [name for name in formats if name not in FORMAT_FILES]:
        raise InputError(f"The format {unknown[0]!r} is unknown; choose from {', '.join(FORMAT_FILES)}.")
    if "geojson" in formats and not on_earth:
        raise InputError("GeoJSON is in longitude and latitude, but the input has no CRS. Choose another --format.")


def export(inventory: Path, formats: Sequence[str]) -> None:
    """Writes the landslides beside the GeoPackage, without holding them all in memory."""
    info = pyogrio.read_info(inventory, layer=LANDSLIDES)
    if "csv" in formats:
        write_lines(inventory.with_suffix(".csv"), list(info["fields"]), _rows(inventory, info["features"]))
    if "geojson" in formats:
        _copy(inventory, inventory.with_suffix(".geojson"), {"RFC7946": "YES"}, layer=LANDSLIDES)
    if "shapefile" in formats:
        quoted = [name.replace('"', '""') for name in info["fields"]]
        columns = ", ".join(f'"{name}" AS "{_SHORT_NAMES.get(name, name)}"' for name in quoted)
        _copy(
            inventory,
            inventory.with_suffix(".shp"),
            {"ENCODING": "UTF-8"},
            sql=f"SELECT geom, {columns} FROM {LANDSLIDES}",
        )


def _rows(inventory: Path, count: int) -> Iterator[Sequence[object]]:
    for first in range(0, count, _ROWS_AT_ONCE):
        table = pyogrio.read_dataframe(
            inventory, layer=LANDSLIDES, read_geometry=False, skip_features=first, max_features=_ROWS_AT_ONCE
        )
        yield from table.astype(object).where(table.notna(), "").itertuples(index=False)


def _copy(source: Path, target: Path, options: dict[str, str], **query: str) -> None:
    with warnings.catch_warnings(), pyogrio.open_arrow(source, **query) as (meta, stream):
        warnings.filterwarnings("ignore", "'crs' was not provided")
        described = {
            "geometry_name": meta["geometry_name"] or "wkb_geometry",
            "geometry_type": meta["geometry_type"],
            "crs": meta["crs"],
        }
        pyogrio.write_arrow(
            stream,
            target,
            layer=LANDSLIDES if target.suffix == ".geojson" else None,
            layer_options=options,
            **described,
        )
