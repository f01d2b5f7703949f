"""Constants of PySM's input files, and the conventions that are needed to reproduce pysm3."""

from dataclasses import replace

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.units import BOLTZMANN, PLANCK, Unit, rj_per_cmb

# The frequency of each line in GHz, with the signal in K_CMB of 1 K km/s in Planck's band.
CO_LINES = {115.271: 1.42e-5, 230.538: 4.50e-5, 345.796: 17.37e-5}
# pysm3's thermal SZ has older constants, and T_CMB = 2.725 K. These two reproduce it.
PYSM_SZ_TEMPERATURE = 2.725 * (1.380622e-23 / BOLTZMANN) / (6.62607004e-34 / PLANCK)
PYSM_SZ_SCALE = 2.725 / PYSM_SZ_TEMPERATURE


def spt_calibration(nu: float) -> float:
    """Return PySM's rescaling of the WebSky CIB at `nu` GHz.

        sqrt(1 + 0.84 / (1 + exp((nu - 227) / 75)))

    It raises the power at low frequencies, which SPT finds to be too low by a factor of 1.84.
    """
    return float(np.sqrt(1 + 0.84 / (1 + np.exp((nu - 227) / 75))))


def pysm_conversion(band: Bandpass, unit: Unit, cut: float = 1e-10) -> float:
    """Return pysm3's factor from uK_RJ to `unit`.

    It omits the samples at which the normalised response, per GHz, is below `cut`.
    """
    if len(band.frequency) == 1:
        return band.conversion(unit)
    kept = band.response / np.trapezoid(band.response, band.frequency) >= cut
    trimmed = replace(band, frequency=band.frequency[kept], response=band.response[kept])
    return trimmed.conversion(unit)


def pysm_line_brightness(frequency: float) -> float:
    """Return the brightness in K_RJ that pysm3 gives to 1 K km/s of the CO line at `frequency`.

    This is the brightness in Planck's band, which has diluted the line.
    """
    return CO_LINES[frequency] * float(rj_per_cmb(frequency))
