"""The report's pictures, as data addresses of PNG images."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from skyloom.emission.bandpass import Bandpass
from skyloom.sphere.grid import Array


@dataclass(frozen=True)
class SkyImage:
    source: str
    colours: str
    """A CSS gradient for the colour bar."""
    low: float
    high: float
    logarithmic: bool


def sky(values: Array) -> SkyImage:
    """On a logarithmic scale if the map is all but positive; otherwise linear about zero."""
    inside = np.isfinite(values)
    low, high = np.quantile(values[inside], [0.02, 0.998])
    if logarithmic := bool(high > 3 * low > 0):
        position = np.log(np.maximum(values, low) / low) / np.log(high / low)
    else:
        low, high = (-max(-low, high), max(-low, high)) if low < 0 < high else (low, high)
        position = (values - low) / ((high - low) or 1)
    colours = colormaps["RdBu_r" if low < 0 < high else "magma"]
    buffer = BytesIO()
    Image.fromarray(colours(position.clip(0, 1), bytes=True)).save(buffer, "PNG", compress_level=3)
    stops = ", ".join(f"#{bytes(rgba).hex()}" for rgba in colours(np.linspace(0, 1, 9), bytes=True))
    return SkyImage(_address(buffer), stops, float(low), float(high), logarithmic)


def bandpasses(bands: Mapping[str, Bandpass]) -> str:
    """One row for each experiment; `bands` is keyed by experiment/channel."""
    experiments = list(dict.fromkeys(name.partition("/")[0] for name in bands))
    figure = Figure(figsize=(9, 1 + 0.55 * len(experiments)))
    axes = figure.add_axes(
        (0.12, 0.55 / figure.get_figheight(), 0.86, 1 - 0.7 / figure.get_figheight())
    )
    for name, band in bands.items():
        row = experiments.index(name.partition("/")[0])
        height = 0.85 * band.response / band.response.max()
        axes.fill_between(band.frequency, row, row + height, color=f"C{row}", alpha=0.35, lw=0.8)
    axes.set_yticks(np.arange(len(experiments)) + 0.4, experiments, parse_math=False)
    axes.set(xscale="log", xlabel="Frequency [GHz]")
    # Typeset exponents would start the slow mathematics parser.
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "235" else "")
    return picture(figure)


def picture(figure: Figure) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return _address(buffer)


def _address(png: BytesIO) -> str:
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
