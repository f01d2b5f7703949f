"""The report's pictures, as data addresses of PNG images.

matplotlib is imported only when a picture is drawn, since planning imports this module.
"""

from base64 import b64encode
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from skyloom.sphere.grid import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def sky(values: Array, limits: tuple[float, float] | None = None) -> dict[str, Any]:
    """Colour a projected map: linearly between any `limits`, or logarithmically if positive.

    The result holds the image's `source`, a CSS gradient of its `colours`, and their scale.
    """
    from matplotlib import colormaps
    from PIL import Image

    inside = np.isfinite(values)
    low, median, high = np.quantile(values[inside] if inside.any() else 0, [0.02, 0.5, 0.998])
    if -0.1 * high < low <= 0 < median:
        low = median / 5  # the troughs of a bright plane's ringing
    low, high = limits or (low, high)
    logarithmic = bool(high > 3 * low > 0) and not limits
    if logarithmic:
        position = np.log(np.maximum(values, low) / low) / np.log(high / low)
    else:
        if low < 0 < high:
            high = max(-low, high)
            low = -high
        # A map of zeros takes the neutral colour in the middle of its scale.
        position = (values - low) / (high - low) if high != low else values - low + 0.5
    colours = colormaps["RdBu_r" if low == -high else "magma"]
    buffer = BytesIO()
    Image.fromarray(colours(position.clip(0, 1), bytes=True)).save(buffer, "PNG", compress_level=3)
    stops = ", ".join(f"#{bytes(rgba).hex()}" for rgba in colours(np.linspace(0, 1, 9), bytes=True))
    scale = {"low": float(low), "high": float(high), "logarithmic": logarithmic}
    return {"source": _address(buffer), "colours": stops, **scale}


def panels(rows: int, columns: int, height: float, **shared: Any) -> tuple["Figure", Any]:
    """Make a figure of the page's width and of `height` inches, with a 2D array of axes."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.5, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def picture(figure: "Figure") -> str:
    """Encode a figure for the `src` of an image."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return _address(buffer)


def _address(png: BytesIO) -> str:
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
