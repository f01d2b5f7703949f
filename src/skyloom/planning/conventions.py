"""Everything that `conventions: pysm` changes, beside what skyloom does by default."""

from dataclasses import replace

from skyloom.emission import calibrations
from skyloom.emission.bandpass import Bandpass
from skyloom.emission.units import JANSKY, LIGHT_SPEED, Unit
from skyloom.instrument.channel import Beam
from skyloom.scripts.skies.stored_component import StoredComponent
from skyloom.sphere.grid import Array

COMMANDER_DUST = ("d0", "d1", "d2", "d3", "d4")


class Conventions:
    """The defaults, which are physically right; or pysm3 3.4's numbers, to match a release."""

    def __init__(self, name: str) -> None:
        self.is_pysm = name == "pysm"
        self.resamples_as_scalars = self.is_pysm
        """Whether Q and U are scalars to painting, and to a new Nside, which repeats pixels."""
        self.uses_hosted_co_angle = self.is_pysm
        """Whether every dataset takes PySM's CO angle, which has lost its quadrant."""
        self.observes_dipole = not self.is_pysm
        """Whether the dipole goes through the beam, and its quadrupole has its own spectrum."""
        self.tapers = not self.is_pysm
        """Whether a series of multipoles is rolled off where it would ring."""
        self.uses_table_padding = self.is_pysm
        """Whether a table begins with the map that PySM extrapolated, or the first real one."""
        self.averages_smoothed_maps = self.is_pysm
        """Whether maps that have a beam already are averaged down to the output before analysis."""
        self.keeps_dust_positive = not self.is_pysm
        """Whether d6's random curve is truncated, so that no seed gives negative dust."""
        self.knows_published_bands = not self.is_pysm
        """Whether a published bandpass is read in its own conventions, or as pysm3 reads all."""

    def conversion(self, band: Bandpass, unit: Unit) -> float:
        """The factor from the band's mean in uK_RJ to `unit`."""
        return calibrations.pysm_conversion(band, unit) if self.is_pysm else band.conversion(unit)

    def flux_weights(self, band: Bandpass) -> Array:
        """The weights that take the flux of a point source to the band's mean in uK_RJ sr."""
        if self.is_pysm:  # The flux is weighted as if it were a brightness temperature.
            return band.weights / self.conversion(band, JANSKY)
        return band.weights * JANSKY.in_rj(band.frequency)

    def radio_beam(self, beam: Beam) -> Beam:
        """The beam for catalogues, and for maps of sources that are smoothed already."""
        return Beam(beam.fwhm) if self.is_pysm and beam.fwhm and beam.table is not None else beam

    def covers(self, nodes: list[float], band: Bandpass) -> bool:
        """Whether a band sees a table of maps. In PySM, one that reaches past it sees nothing."""
        is_inside = nodes[0] <= band.frequency[0] and band.frequency[-1] <= nodes[-1]
        return is_inside or not self.is_pysm

    def adjust(self, model: str, component: StoredComponent, band: Bandpass) -> StoredComponent:
        """A preset's component as a band sees it; the same object if nothing changes."""
        if not self.is_pysm:
            return component
        fixed = component.fixed
        only_frequency = band.frequency[0] if len(band.frequency) == 1 else None
        if component.law == "line":
            brightness = calibrations.pysm_line_brightness(fixed["frequency"])
            if only_frequency == fixed["frequency"]:
                return _flat(component, brightness)
            # In a band, the line has that brightness over a width of 1 GHz.
            ghz_per_km_s = fixed["frequency"] / (LIGHT_SPEED / 1e3)
            return replace(component, scale=component.scale * brightness / ghz_per_km_s)
        if component.law == "thermal_sz":
            fixed = {"temperature": calibrations.PYSM_SZ_TEMPERATURE}
            return replace(
                component, fixed=fixed, scale=component.scale * calibrations.PYSM_SZ_SCALE
            )
        if "anchor" in fixed:
            # s3 curves its intensity from 408 MHz, and its polarisation from 23 GHz.
            fixed = {name: value for name, value in fixed.items() if name != "anchor"}
            return replace(component, fixed=fixed)
        if model in COMMANDER_DUST and only_frequency == 545 and component.amplitude.rows == 2:
            # At exactly the intensity's frequency, Q and U are left unscaled too.
            return _flat(component, 1.0)
        return component


def _flat(component: StoredComponent, gain: float) -> StoredComponent:
    fixed = {"frequency": 1, "beta": 0}
    return StoredComponent(
        "power_law", component.amplitude, fixed, scale=component.scale * gain, lmax=component.lmax
    )
