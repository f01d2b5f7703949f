"""What the job `basis` leaves for the channel maps."""

from dataclasses import dataclass
from typing import NamedTuple

from skyloom.scripts import StoredArray, StoredJson
from skyloom.sphere.rotation import Frame


@dataclass(frozen=True)
class BasisForm:
    """How band integrals are stored."""

    nside: int
    source_frame: Frame
    lmax: int | None
    """None for integrals that stay in pixel space."""
    is_continued: bool
    """Whether they are carried past their grid's band limit, for a finer output."""
    frame: Frame
    cut: int | None = None
    """A model's own lmax. It is still analysed to `lmax`, so that what it loses does not alias."""
    smoothing: float = 0.0
    """The FWHM, in arcmin, of a beam that they already have, and that a map's window replaces."""


class Mixing(NamedTuple):
    """An entry of mixing.json: how to make one band integral from the basis maps."""

    weights: list[float]
    method: str
    """This, `residual` and `solver_error` are those of the basis map nearest in frequency."""
    residual: float
    solver_error: float
    is_nonnegative: bool
    inputs: dict[str, str]
    """This and `notes` are the provenance of the components that only some bands see."""
    notes: list[str]


@dataclass(frozen=True)
class StoredBasis:
    members: StoredArray
    """The basis maps or their a_lm, one below another."""
    mixing: StoredJson


class BandIntegral(NamedTuple):
    """The components of a sky that lie on one grid, integrated over a channel's band."""

    key: str
    label: str
    form: BasisForm
