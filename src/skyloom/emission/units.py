"""Units of sky brightness, the conversions between them, and their spellings in files."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from skyloom.errors import InputError
from skyloom.sphere.grid import Array

PLANCK = 6.62607015e-34
BOLTZMANN = 1.380649e-23
LIGHT_SPEED = 299792458.0
T_CMB = 2.7255
KELVIN_PER_GHZ = 1e9 * PLANCK / BOLTZMANN

# Plain "K" is a temperature that does not say whether it is thermodynamic or Rayleigh-Jeans.
Kind = Literal["K_CMB", "K_RJ", "Jy/sr", "K"]
PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
_SPELLINGS: dict[Kind, str] = {
    "K_CMB": r"k(?:elvin)?(?:cmb|thermo(?:dynamic)?)",
    "K_RJ": r"k(?:elvin)?(?:rj|ant(?:enna)?|b|tb|brightness)",
    "Jy/sr": r"jy(?:/sr|sr-1)",
    "K": r"k(?:elvin)?",
}


@dataclass(frozen=True)
class Unit:
    """A unit of brightness, such as uK_CMB or MJy/sr.

    Attributes
    ----------
    prefix
        An SI prefix, which is a key of `PREFIXES`.
    kind
        The unit without its prefix.
    """

    prefix: str
    kind: Kind

    def __str__(self) -> str:
        return self.prefix + self.kind

    def in_rj(self, nu: Array | float) -> Array:
        """Return the value of this unit in uK_RJ, at frequencies in GHz."""
        per_base = {"K_CMB": rj_per_cmb, "K_RJ": np.ones_like, "Jy/sr": kelvin_per_jansky}
        return 1e6 * PREFIXES[self.prefix] * per_base[self.kind](np.asarray(nu, float))  # type: ignore[operator]

    def agrees_with(self, other: "Unit") -> bool:
        """Return whether two units can be the same. Plain K agrees with both K_CMB and K_RJ."""
        kinds = {self.kind, other.kind}
        return self.prefix == other.prefix and (len(kinds) == 1 or kinds in _COMPATIBLE_KINDS)


_COMPATIBLE_KINDS = ({"K", "K_CMB"}, {"K", "K_RJ"})
UK_RJ = Unit("u", "K_RJ")
UK_CMB = Unit("u", "K_CMB")
JANSKY = Unit("", "Jy/sr")


def parse_unit(text: str) -> Unit | None:
    """Parse a unit of brightness in any common spelling. Return None if it is not one."""
    bare = re.sub(r"[\s_,.(){}\[\]^*]", "", text)
    bare = re.sub("^(\N{MICRO SIGN}|\N{GREEK SMALL LETTER MU}|mu|micro|U)", "u", bare)
    for kind, spelling in _SPELLINGS.items():
        match = re.fullmatch(f"([pnumkMG]?)(?i:{spelling})", bare)
        if match:
            # In a header written in capitals, MK is millikelvin: no sky is at megakelvins.
            return Unit("m" if match[1] == "M" and kind != "Jy/sr" else match[1], kind)
    return None


def as_unit(unit: object) -> Unit:
    """Convert text or an astropy unit to a `Unit`. Plain K is refused, since it is ambiguous."""
    found = unit if isinstance(unit, Unit) else parse_unit(str(unit))
    if found is None or found.kind == "K":
        raise InputError(f"unknown unit {unit!r}; use K_CMB, K_RJ or Jy/sr, with any prefix")
    return found


def unsquared(text: str) -> str:
    """Return the unit whose square is `text`, as in K_CMB^2, or "" if that is not a square."""
    power = r"\s*(?:\^|\*\*)?\s*[2\N{SUPERSCRIPT TWO}]"
    root, count = re.subn(power, "", text)
    return root if count else ""


def rj_per_cmb(nu: Array | float) -> Array:
    """Compute the ratio of Rayleigh-Jeans to thermodynamic temperature fluctuations.

        dT_RJ / dT_CMB = x^2 exp(x) / (exp(x) - 1)^2,  x = h nu / k T_CMB

    Parameters
    ----------
    nu
        Frequencies in GHz.

    Returns
    -------
    ratio
        The ratio, with the shape of `nu`.
    """
    half = 0.5 * KELVIN_PER_GHZ * np.asarray(nu, float) / T_CMB
    return (half / np.sinh(half)) ** 2


def kelvin_per_jansky(nu: Array | float) -> Array:
    """Return c^2 / (2 k nu^2), the K_RJ of a radiance of 1 Jy/sr, at frequencies in GHz."""
    return 1e-26 * LIGHT_SPEED**2 / (2 * BOLTZMANN * (1e9 * np.asarray(nu, float)) ** 2)
