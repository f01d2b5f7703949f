"""A replacement for pysm3. The guide "Using skyloom in place of pysm3" lists what it supports.

The examples in this package assume these imports:

>>> import numpy as np
>>> import skyloom.pysm as pysm3
>>> import skyloom.pysm.units as u
"""

from skyloom.pysm import models, sky, units, utils
from skyloom.pysm.installation import install
from skyloom.pysm.models import *  # noqa: F403
from skyloom.pysm.models import cmb, dust, power_law, spdust, template
from skyloom.pysm.refusals import refuse_other_names
from skyloom.pysm.sky import Sky, get_pysm_emission
from skyloom.pysm.utils import (
    apply_smoothing_and_coord_transform,
    bandpass_unit_conversion,
    check_freq_input,
    map2alm,
    normalize_weights,
)
from skyloom.pysm.utils.bands import compute_moments
from skyloom.version import VERSION

__all__ = [
    "Sky",
    "apply_smoothing_and_coord_transform",
    "bandpass_unit_conversion",
    "check_freq_input",
    "cmb",
    "compute_moments",
    "dust",
    "get_pysm_emission",
    "install",
    "map2alm",
    "models",
    "normalize_weights",
    "power_law",
    "sky",
    "spdust",
    "template",
    "units",
    "utils",
]
__all__ += models.__all__
# Scripts compare this with releases of pysm3, so it starts with the release that is matched.
__version__ = f"3.4.6+skyloom.{VERSION}"
refuse_other_names()
