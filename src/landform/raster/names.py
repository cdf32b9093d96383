"""The names that one band goes by."""

import re
from collections.abc import Sequence

SENTINEL_BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
# The same bands as STAC catalogues name them.
COMMON_NAMES = (
    "coastal",
    "blue",
    "green",
    "red",
    "rededge1",
    "rededge2",
    "rededge3",
    "nir",
    "nir08",
    "nir09",
    "cirrus",
    "swir16",
    "swir22",
)
_BY_NUMBER = {re.sub("^b0", "b", band.lower()): name for band, name in zip(SENTINEL_BANDS, COMMON_NAMES, strict=True)}


def comparable(names: Sequence[str]) -> list[str]:
    """The names in a form that is equal for equal bands.

    Numbers become colours only in a set that is plainly Sentinel-2's: B4 is red there, but not on Landsat 7.
    """
    # GDAL's Sentinel-2 driver adds ", central wavelength 665 nm".
    folded = [re.sub(r"^(b\d+a?), central wavelength.*", r"\1", name.casefold().strip()) for name in names]
    sentinel = any(re.fullmatch(r"b0\d|b8a|b12|b\d+, central wavelength.*", name.casefold()) for name in names)
    plain = [re.sub(r"^b0(?=\d$)", "b", name) for name in folded]
    return [(_BY_NUMBER if sentinel else {}).get(name, "dem" if name == "elevation" else name) for name in plain]
