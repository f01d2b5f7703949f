"""Converting the arguments of the Python interface to the form that a suite file has."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Protocol, cast, get_args

import numpy as np

from skyloom.emission.bandpass import Bandpass, Quantity
from skyloom.errors import InputError
from skyloom.settings.base import MAX_NSIDE
from skyloom.sphere.grid import is_nside
from skyloom.sphere.rotation import Frame

Band = Bandpass | float | Quantity
"""A bandpass, or one frequency in GHz or with an astropy unit."""


class AstropyUnit(Protocol):
    """A unit of astropy, such as `u.MJy / u.sr`."""

    def to_string(self) -> str: ...


def as_written(value: Any) -> Any:
    """Convert quantities and paths to text, and NumPy's numbers to Python's."""
    if isinstance(value, Mapping):
        return {as_written(key): as_written(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_written(each) for each in value]
    if isinstance(value, PathLike):
        return str(value)
    if np.ndim(value):
        raise InputError("a setting cannot be an array; save the map, and give its file")
    if hasattr(value, "unit"):
        if value.unit.is_equivalent(""):
            return float(value.to_value(""))
        return f"{float(value.value)!r} {value.unit}"
    if hasattr(value, "to_string"):  # a unit
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def as_band(band: Band) -> Bandpass:
    return band if isinstance(band, Bandpass) else Bandpass.top_hat(band)


def as_fwhm(fwhm: float | Quantity) -> float:
    """Convert the width of a beam to arcmin. A plain number is in arcmin already."""
    try:
        arcmin = float(fwhm.to_value("arcmin") if hasattr(fwhm, "to_value") else fwhm)
    except (TypeError, ValueError):
        arcmin = np.nan
    if not 0 <= arcmin < np.inf:
        raise InputError(f"fwhm is one angle of zero or more, in arcmin or with a unit, not {fwhm}")
    return arcmin


def as_frame(frame: str) -> Frame:
    if str(frame).lower() not in get_args(Frame):
        raise InputError(f"frame is one of {', '.join(get_args(Frame))}, not {frame!r}")
    return cast(Frame, frame.lower())


def as_count(name: str, value: Any, least: int, most: int) -> int:
    number = as_written(value)
    if isinstance(number, str) or number != int(number) or not least <= number <= most:
        raise InputError(f"{name} is a whole number from {least} to {most}, not {value!r}")
    return int(number)


def as_nside(value: Any) -> int:
    nside = as_count("nside", value, 1, MAX_NSIDE)
    if not is_nside(nside):
        raise InputError(f"nside is a power of two, not {nside}")
    return nside
