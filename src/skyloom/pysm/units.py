"""astropy's units, with K_RJ and K_CMB added. If pysm3 is installed, these two are its own."""

from importlib import import_module
from typing import Any

from astropy import units
from astropy.units import Unit

from skyloom.emission import units as brightness


def _temperatures() -> dict[str, Any]:
    """Return K_RJ and K_CMB with every prefix, by name."""
    try:
        # astropy cannot have two units of one name, so pysm3 must be the one to define them.
        defined = vars(import_module("pysm3.units"))
    except ImportError:
        defined = {}
        for name in ("K_RJ", "K_CMB"):
            units.def_unit(name, prefixes=True, namespace=defined)
        units.add_enabled_units(list(defined.values()))
    return {name: unit for name, unit in defined.items() if name.endswith(("K_RJ", "K_CMB"))}


_NAMES = {name: value for name, value in vars(units).items() if not name.startswith("_")}
_NAMES |= _temperatures()
globals().update(_NAMES)
__all__ = ["Unit", "cmb_equivalencies"]
__all__ += _NAMES


def cmb_equivalencies(spec: Any) -> list[tuple[Any, ...]]:
    """Return the astropy equivalencies between K_RJ, K_CMB and Jy/sr.

    Parameters
    ----------
    spec
        A frequency or a wavelength, as a Quantity.

    Returns
    -------
    equivalencies
        A list to pass to `Quantity.to`.

    Examples
    --------
    >>> print(f"{(1 * u.K_CMB).to(u.K_RJ, u.cmb_equivalencies(150 * u.GHz)):.3f}")
    0.576 K_RJ
    """
    nu = spec.to_value("GHz", units.spectral())

    def pair(first: brightness.Unit, second: brightness.Unit) -> tuple[Any, ...]:
        factor = first.in_rj(nu) / second.in_rj(nu)
        ends = Unit(str(first)), Unit(str(second))
        return *ends, lambda value: value * factor, lambda value: value / factor

    rj = brightness.Unit("", "K_RJ")
    cmb = brightness.Unit("", "K_CMB")
    return [pair(rj, cmb), pair(rj, brightness.JANSKY), pair(cmb, brightness.JANSKY)]


def __getattr__(name: str) -> Any:
    """Pass on the names that astropy makes only when they are asked for."""
    if name.startswith("__"):  # Such as __path__, which would make this module a package.
        raise AttributeError(name)
    return getattr(units, name)
