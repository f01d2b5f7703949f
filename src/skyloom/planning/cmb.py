"""Planning the CMB and the dipole, which need no template."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.engine.specs import File, InputFile, StoredArray
from skyloom.errors import InputError
from skyloom.io.maps.cards import Cards
from skyloom.io.tables.cmb_spectra import read_cmb_spectra
from skyloom.io.tables.columns import Choice
from skyloom.io.tables.factors import A_LENS, read_factors
from skyloom.planning.context import Context, planned_once
from skyloom.planning.inputs.finder import is_here
from skyloom.planning.observe.experiments import rounded
from skyloom.scripts.cmb.cmb_spectra import CmbSpectra
from skyloom.scripts.cmb.draw_cmb import DrawCmb
from skyloom.scripts.observe.channel_setup import SolarDipole
from skyloom.settings.base import TableFile
from skyloom.settings.models import CmbSettings
from skyloom.sky.cmb import SPECTRA_LMAX, has_tensors
from skyloom.sky.cmb_model import Cmb, CmbModel, Scalars
from skyloom.sky.dipole import DIPOLE_LMAX, dipole_colour
from skyloom.sky.lensing import BUFFER, unlensed_lmax
from skyloom.sphere.analysis import band_limit
from skyloom.sphere.grid import Array
from skyloom.sphere.rotation import Frame

QUICK_ROTATION_LMAX = 1280
SHARED_LENSING_LMAX = 1280  # lensing costs no less for a lower one, so coarser maps all share it
LEAST_GIVEN_LMAX = 2000  # of a user's unlensed spectra: lensed BB is 1.5% low at ell = 100


class PlannedSpectra(NamedTuple):
    model: CmbModel
    drawn: StoredArray
    given: File | None
    end: int
    """The last multipole that is known."""


@planned_once
def plan_cmb(context: Context, name: str, lmax: int, frame: Frame) -> Cmb:
    """Plan the CMB model `name` for a map that ends at `lmax`."""
    model = context.project.models[name]
    limits = [lmax, SPECTRA_LMAX]
    if isinstance(model.lmax, int):
        limits.append(model.lmax)
    if isinstance(model.model_nside, int):
        limits.append(band_limit(model.model_nside))
    lmax = min(limits)

    spectra = plan_cmb_spectra(context, name)
    is_deflected = _settings(context, name).lensing == "map"
    needed = max(lmax + BUFFER // 2, LEAST_GIVEN_LMAX) if is_deflected else lmax
    if spectra.given and spectra.end < min(needed, SPECTRA_LMAX):
        purpose = "lensing these maps needs" if is_deflected else "these maps need"
        raise InputError(
            f"the spectra in {spectra.given.path} end at ell = {spectra.end}, but {purpose} them "
            f"up to {min(needed, SPECTRA_LMAX)}"
        )
    scalars = Scalars(spectra.drawn, lmax, frame, None)
    if is_deflected:
        shared = max(lmax, SHARED_LENSING_LMAX)
        scalars = Scalars(spectra.drawn, shared, frame, min(unlensed_lmax(shared), spectra.end))
    return Cmb(spectra.model, scalars, lmax)


def stored_scalars(context: Context, cmb: Cmb | None, seed: int | None) -> StoredArray | None:
    """Plan a step that draws a seed's scalar modes, if lensing or rotating them is slow.

    Otherwise this returns None, and each batch of maps draws the modes in memory.
    """
    if cmb is None:
        return None
    is_slow_to_rotate = cmb.scalars.frame != "galactic" and cmb.lmax > QUICK_ROTATION_LMAX
    is_slow = is_slow_to_rotate or cmb.scalars.unlensed_lmax
    return _stored(context, cmb.scalars, seed or 0) if is_slow else None


def cmb_cards(context: Context, name: str) -> Cards:
    """The header cards that describe a CMB model."""
    settings = _settings(context, name)
    cards: dict[str, object] = {"CMB_R": (settings.r, "tensor-to-scalar ratio")}
    if isinstance(settings.a_lens, TableFile):
        cards["CMB_AL"] = Path(settings.a_lens.file).name, "table of A_lens"
    elif settings.a_lens != 1:
        cards["CMB_AL"] = settings.a_lens, "lensing amplitude A_lens"
    if settings.birefringence:
        cards["CMB_BETA"] = settings.birefringence, "[deg] birefringence"
    if settings.lensing == "map":
        cards["CMB_LENS"] = "map", "lensed by remapping the unlensed sky"
    given = plan_cmb_spectra(context, name).given
    if isinstance(given, InputFile):
        cards["CMB_SPEC"] = given.name, ""
    return cards


def plan_dipole(context: Context, name: str, band: Bandpass, frame: Frame) -> SolarDipole:
    """Describe the solar dipole as a band sees it."""
    model = context.project.models[name]
    kind = str(model.origin)
    is_observed = context.conventions.observes_dipole
    has_colour = is_observed or kind != "dipole"
    colour = dipole_colour(band, kind) if has_colour else np.ones(DIPOLE_LMAX + 1)
    return SolarDipole(
        kind, frame, tuple(rounded(each) for each in model.scale * colour), is_observed
    )


def _settings(context: Context, name: str) -> CmbSettings:
    settings = context.project.models[name].cmb
    assert settings is not None
    return settings


@planned_once
def plan_cmb_spectra(context: Context, name: str) -> PlannedSpectra:
    """Plan the power spectra of a CMB model."""
    settings = _settings(context, name)
    is_deflected = settings.lensing == "map"
    given = None
    choice: tuple[int | str, ...] = ()
    end = SPECTRA_LMAX
    if settings.spectra:
        given = context.finder.find(settings.spectra, own=True)
        choice = tuple(settings.spectra.columns or ())
        end = _check_given(context, given, choice, settings)
    a_lens = _a_lens(context, settings)
    spec = CmbSpectra(given, choice, a_lens, is_deflected, end)
    step = context.graph.add(spec, "cmb")
    arrays = step.array("lensed"), step.array("tensors")
    scale = context.project.models[name].scale
    model = CmbModel(*arrays, settings.r, settings.birefringence, scale)
    return PlannedSpectra(model, step.array("drawn"), given, end)


def _a_lens(context: Context, settings: CmbSettings) -> float | Array:
    if not isinstance(settings.a_lens, TableFile):
        return settings.a_lens
    file = context.finder.find(settings.a_lens, own=True)
    if not is_here(file):
        return 1.0  # until it has been downloaded
    return read_factors(file.path, A_LENS, settings.a_lens.columns or (), context.graph.remarks)


def _check_given(context: Context, file: File, choice: Choice, settings: CmbSettings) -> int:
    """Check that the settings can act on the user's spectra. Returns their last multipole."""
    if not is_here(file):
        return SPECTRA_LMAX
    remarks = context.graph.remarks
    given = read_cmb_spectra(file.path, choice, remarks)
    can_be_lensed = len(given.covariance) == 4 and not given.is_lensed
    if settings.lensing == "map":
        if not can_be_lensed:
            fault = (
                "is already lensed, judging by its BB"
                if given.is_lensed
                else "has no lensing potential (PP)"
            )
            raise InputError(
                f"{file.path} {fault}; 'lensing: map' needs unlensed spectra with the lensing "
                "potential, as in CAMB's lenspotentialCls.dat or CLASS's cl.dat"
            )
    elif settings.a_lens != 1 and not (given.is_lensed and isinstance(settings.a_lens, float)):
        raise InputError(
            f"a_lens cannot be applied to {file.path}; use a single number with lensed spectra, or "
            "else 'lensing: map' with unlensed spectra and the lensing potential"
        )
    elif settings.a_lens != 1 and has_tensors(given.covariance):
        raise InputError(
            f"the BB of {file.path} includes tensor modes, which a_lens would scale too; give the "
            "lensed scalar spectra, and add the tensors with 'r'"
        )
    elif can_be_lensed:
        remarks.warn(
            f"{file.name} holds unlensed spectra, so the CMB will be unlensed; set 'lensing: map' "
            "to lens it"
        )
    return given.covariance.shape[-1] - 1


@planned_once
def _stored(context: Context, scalars: Scalars, seed: int) -> StoredArray:
    return context.graph.add(DrawCmb(scalars, seed), f"cmb-seed{seed}").array("alm")
