"""The study `spectra`, from a suite to its tables, its SACC files and its check."""

import os
import shutil
from collections import Counter
from pathlib import Path

import healpy as hp
import numpy as np
import pytest
import sacc
from astropy.io import fits
from helpers import (
    build,
    own_sky,
    read,
    refusal,
    rows_of,
    save_map,
    skyloom,
    write_suite,
    write_table,
)

from skyloom.io import sacc_files
from skyloom.scripts.cmb.cmb_spectra import shipped_covariance
from skyloom.sky.cmb_model import CmbModel

pytestmark = pytest.mark.usefixtures("folder")
NSIDE = 32
BINS = {"lmin": 12, "lmax": 61, "width": 10}
TABLE = "results/t/spectra/bandpowers.csv"
HEADING = "band,center_frequency,bandwidth,fwhm,depth_p,ell_knee_p,alpha_p,noise_group"


def experiment(**changes):
    rows = ["z,150,30,60,3,30,-2,g,0.6", "a,90,0,120,2,30,-2,g,0.6"]
    table = write_table(*rows, heading=f"{HEADING},noise_correlation")
    return {"name": "x", "table": table, "nside": NSIDE, "frame": "galactic"} | changes


def write_hits(radius=75):
    cosine = hp.ang2vec(20, -30, lonlat=True) @ hp.pix2vec(NSIDE, np.arange(12 * NSIDE**2))
    save_map("hits.fits", (cosine - np.cos(np.radians(radius))).clip(0) ** 0.5)
    return "hits.fits"


def column(name, **wanted):
    return np.array([row[name] for row in rows_of(TABLE, **wanted)])


def pulls(seeds, **wanted):
    mean, scatter, expected = (column(name, **wanted) for name in ("mean", "scatter", "expected"))
    return (mean - expected) / scatter * seeds**0.5


@pytest.mark.parametrize(
    "changes",
    [
        {"splits": 2, "unit": "Jy/sr", "ordering": "nested", "footprint": "hits.fits"},
        {"filter": {"ell_min": 12, "m_min": 3}, "pixel_window": True},
    ],
    ids=["splits", "noise bias"],
)
def test_the_mean_is_the_input(changes):
    """The noise is correlated, red and uneven, and is several times the signal in BB."""
    seeds = 40
    spectra = {"bins": BINS, "fields": "teb"}
    x = experiment(hits=write_hits(), **changes)
    build(skies="cmb+noise", seeds=f"1-{seeds}", experiments=x, spectra=spectra)
    found = pulls(seeds)
    assert len(found) == 5 * 21
    assert np.abs(found).max() < 4.5
    assert 0.7 < found.std() < 1.3
    assert abs(pulls(seeds, spectrum="BB").mean()) < 0.9  # three times 1 / sqrt(11)

    ell = np.arange(62)
    d_ell = ell * (ell + 1) / (2 * np.pi) * shipped_covariance("lensed")[..., :62]
    for name, place in (("TT", (0, 0)), ("BB", (2, 2))):
        theory = d_ell[place][12:].reshape(5, 10).mean(axis=1)
        expected = column("expected", channel_1="z", channel_2="a", spectrum=name)
        np.testing.assert_allclose(expected, theory, rtol=0.05)


def test_the_sacc_files_hold_the_table_in_the_order_of_bbpower():
    skies = {"name": "sky", "models": "gaussian_dust+cmb+noise"}
    build(skies=skies, seeds="0-2", experiments=experiment(splits=2), spectra={"bins": BINS})
    files = {p.stem: sacc.Sacc.load_fits(str(p)) for p in Path("results/t/spectra/x/sky").iterdir()}
    assert files.keys() == {"mean", "noise", "fiducial", "seed0000", "seed0001", "seed0002"}
    mean = files["mean"]
    assert mean.get_tracer_combinations("cl_bb") == [("a", "a"), ("a", "z"), ("z", "z")]
    assert mean.get_tracer_combinations("cl_be") == [("a", "z")]
    seeds = [files[f"seed000{seed}"].mean for seed in range(3)]
    np.testing.assert_allclose(mean.mean, np.mean(seeds, axis=0))
    for name, file in (("mean", mean), ("expected", files["fiducial"])):
        ell, values = file.get_ell_cl("cl_eb", "a", "z")
        np.testing.assert_allclose(
            values, column(name, channel_1="z", channel_2="a", spectrum="BE"), 1e-6
        )
    np.testing.assert_array_equal(ell, [16.5, 26.5, 36.5, 46.5, 56.5])
    assert np.abs(mean.tracers["z"].nu[[0, -1]] - [135, 165]).max() < 1e-3

    # The windows take C_ell to D_ell, so they return a flat D_ell as it is.
    indices = mean.indices("cl_bb", ("a", "z"))
    windows = files["seed0001"].get_bandpower_windows(indices)
    flat = 2 * np.pi / np.maximum(windows.values * (windows.values + 1), 1) * (windows.values > 1)
    np.testing.assert_allclose(flat @ windows.weight, 1, rtol=2e-3)

    assert mean.metadata["covariance"] == "Knox"
    mask = read("results/t/spectra/x/mask.fits")
    modes = np.mean(mask**2) ** 2 / np.mean(mask**4) * 10 * (2 * ell + 1)
    signal, noise = (
        {pair: files[name].get_ell_cl("cl_bb", *pair)[1] for pair in ("aa", "az", "zz")}
        for name in ("fiducial", "noise")
    )
    total = {pair: signal[pair] + noise[pair] for pair in signal}
    variance = sum(each["aa"] * each["zz"] + each["az"] ** 2 for each in (total, noise)) / modes
    np.testing.assert_allclose(mean.covariance.covmat[indices, indices], variance, rtol=1e-5)


def test_the_sacc_files_of_two_runs_have_the_same_bytes():
    """The runs have the same maps, but differ in their hashes and in the seeds of a batch."""
    suite = {"skies": "cmb+noise", "experiments": experiment(splits=2), "spectra": {"bins": BINS}}
    found = []
    for number, seeds in enumerate(("0-2", [2])):
        environment = os.environ | {"PYTHONHASHSEED": str(number)}
        skyloom("run", write_suite(**suite, seeds=seeds), env=environment)
        files = Path("results/t/spectra/x/cmb+noise")
        found.append([(files / f"{name}.fits").read_bytes() for name in ("seed0002", "fiducial")])
        for folder in ("results/t/spectra", "work/bandpowers"):
            shutil.rmtree(folder)
    assert found[0] == found[1]


def test_a_large_covariance_is_stored_as_its_blocks(monkeypatch):
    found = []
    for name, most in (("dense", 50), ("blocks", 49)):
        monkeypatch.setattr(sacc_files, "MAX_DENSE", most)
        build(name=name, skies="cmb+noise", experiments=experiment(), spectra={"bins": BINS})
        path = f"results/{name}/spectra/x/cmb+noise/mean.fits"
        with fits.open(path) as hdus:
            hdus.verify("exception")
        found.append(sacc.Sacc.load_fits(path))
    dense, blocks = found
    assert blocks.metadata["mock"] is False
    assert dense.covariance.covmat.shape == (50, 50)
    assert len(blocks.covariance.blocks) == 5
    np.testing.assert_array_equal(blocks.covariance.dense, dense.covariance.dense)


def test_enough_seeds_give_the_covariance():
    x = experiment(channels="a", nside=16)
    spectra = {"bins": {"lmin": 10, "lmax": 29}, "fields": "B"}
    build(skies="cmb", seeds="0-7", experiments=x, spectra=spectra)
    mean = sacc.Sacc.load_fits("results/t/spectra/x/cmb/mean.fits")
    assert mean.metadata["covariance"] == "seeds"
    np.testing.assert_allclose(np.diag(mean.covariance.covmat), column("scatter") ** 2, rtol=1e-5)


def test_knoxs_covariance_of_impure_b_includes_the_leakage_of_e():
    x = experiment(channels="z", footprint=write_hits(radius=50))
    spectra = {"bins": BINS, "fields": "B", "purify_b": False}
    build(skies="cmb", seeds="0-15", experiments=x, spectra=spectra)
    mean = sacc.Sacc.load_fits("results/t/spectra/x/cmb/mean.fits")
    assert mean.metadata["covariance"] == "Knox"
    ratio = column("scatter") / np.sqrt(np.diag(mean.covariance.covmat))
    # The leakage lies near the mask's edge, in fewer modes than Knox's formula counts.
    assert 0.8 < np.median(ratio) < 2


def test_fixed_foregrounds_and_sums_have_an_expected_value():
    models = [own_sky(NSIDE)[0], {"name": "quiet", "extends": "noise", "scale": 0.25}]
    sums = [
        {"name": "total", "add": ["dust+dipole", "cmb", "noise"], "subtract": "quiet"},
        {"name": "twice", "add": ["cmb", "cmb"]},
    ]
    skies = ["dust+dipole", "cmb", "noise", "quiet"]
    spectra = {"bins": BINS, "skies": ["dust+dipole", "total", "twice"], "fields": ["T", "B"]}
    suite = {"models": models, "sums": sums, "skies": skies, "seeds": "0-19"}
    build(**suite, experiments=experiment(), spectra=spectra, report=True)
    fixed = {"sky": "dust+dipole", "spectrum": "BB"}
    np.testing.assert_allclose(column("mean", **fixed), column("expected", **fixed), rtol=1e-4)
    assert set(column("scatter", **fixed)) == set(column("expected", sky="twice")) == {""}
    assert np.abs(pulls(20, sky="total")).max() < 5
    page = Path("results/t/report.html").read_text()
    assert (page.count("agrees with its input"), page.count("not checked")) == (2, 1)


def test_a_departure_is_a_warning(monkeypatch):
    covariance = CmbModel.covariance
    monkeypatch.setattr(CmbModel, "covariance", lambda self: 1.25 * covariance(self))
    build(skies="cmb", seeds="0-1", experiments=experiment(), spectra={}, report=True)
    warning = "Warning: the spectra of x on the sky cmb differ from their input"
    assert warning in Path("results/t/report.html").read_text()


def test_only_what_has_changed_is_made_again():
    suite = {"skies": "dust+cmb+noise", "models": own_sky(NSIDE)[:1]}
    suite["experiments"] = experiment(hits=write_hits())
    assert "their input" not in skyloom("run", write_suite(**suite, seeds="0-2", spectra={}))
    rules = Counter(step.rule for step in build(**suite, seeds="0-3", spectra={}))
    assert (rules["channel_map"], rules["bandpowers"], rules["sacc_file"]) == (2, 1, 4)
    assert not rules.keys() & {
        "spectra_mask",
        "mode_coupling",
        "noise_bias",
        "foreground_bandpowers",
    }
    rules = Counter(step.rule for step in build(**suite, seeds="0-3", spectra={"bins": BINS}))
    assert rules["bandpowers"] == 4
    assert not rules.keys() & {"channel_map", "spectra_mask", "basis"}


def test_a_mask_of_ones_gives_anafasts_spectra_and_a_coarse_one_is_interpolated():
    save_map("ones.fits", np.ones(12 * NSIDE**2), coord="G")
    x = experiment(channels="z")
    build(skies="cmb", experiments=x, spectra={"bins": BINS, "mask": "ones.fits"})
    ell = np.arange(62)
    _, _, bb, *_ = hp.anafast(read("results/t/maps/x/cmb/seed0000/z.fits"), lmax=61, iter=0)
    beam = np.loadtxt("results/t/windows/x/healpix/z.txt")[:62, 3]
    masked, window = ((ell * (ell + 1) / (2 * np.pi) * bb), beam**2)
    expected = masked[12:].reshape(5, 10).sum(axis=1) / window[12:].reshape(5, 10).sum(axis=1)
    np.testing.assert_allclose(column("mean", spectrum="BB"), expected, rtol=1e-4)

    def smooth(nside):
        return np.array(hp.pix2vec(nside, np.arange(12 * nside**2)))[0].clip(0) ** 4

    save_map("coarse.fits", smooth(8), coord="G")
    build(skies="cmb", experiments=x, spectra={"bins": BINS, "mask": "coarse.fits"})
    np.testing.assert_allclose(read("results/t/spectra/x/mask.fits"), smooth(NSIDE), atol=2e-3)


@pytest.mark.parametrize(
    ("spectra", "changes", "message"),
    [
        ({"mask": "ones.fits"}, {}, "covers pixels that x does not observe"),
        ({"mask": "sharp.fits"}, {}, "has a sharp edge"),
        ({"bins": {"lmax": 81}}, {}, "do not fit in maps that end at 80"),
        ({"bins": {"lmin": 2}}, {"filter": {"ell_min": 30}}, "x/z has vanished in the bin 2 to 11"),
        ({"bins": BINS}, {"filter": {"m_min": 25}}, "the cut in m leaves under the mask has van"),
        ({"bins": BINS | {"width": 1}}, {}, "too narrow for this patch"),
        ({"bins": {"lmin": 40, "lmax": 30}}, {}, "'lmin' is above 'lmax'"),
        ({"bins": {"lmax": 20}}, {}, "the default 'lmin' of the 'bins', 22, is above"),
        ({"skies": "dust"}, {}, "unknown sky with HEALPix maps 'dust'"),
        ({"fields": "Q"}, {}, "choose the fields from T, E and B"),
        ({}, {"pixelization": "car"}, "the suite makes none"),
    ],
)
def test_bad_input_is_refused_by_the_plan(spectra, changes, message):
    x = experiment(hits=write_hits(45), **changes)
    save_map("ones.fits", np.ones(12 * NSIDE**2))
    save_map("sharp.fits", 1.0 * (read("hits.fits") > 0))
    assert message in refusal(skies="cmb+noise", experiments=x, spectra=spectra)


@pytest.mark.parametrize(("fwhm", "lmax"), [(10, None), (10, 191), (300, None)])
def test_the_default_bins_end_before_the_pixels_leak_e_into_b(fwhm, lmax):
    """Bins up to the end of the window function would make the last BB 14% too high, or more."""
    x = experiment(nside=64, lmax=lmax, channels="z", columns={"z": {"fwhm": fwhm}})
    build(skies="cmb", seeds="0-5", experiments=x, spectra={})
    ratio = column("mean", spectrum="BB") / column("expected", spectrum="BB")
    assert len(ratio) >= (8 if fwhm == 10 else 5)
    assert ratio[-1] == pytest.approx(1, abs=0.06)  # four times its error


def test_a_mask_that_states_no_frame_is_in_that_of_the_maps():
    mask = hp.pix2vec(NSIDE, np.arange(12 * NSIDE**2))[0].clip(0) ** 4
    save_map("weights.fits", mask)
    x = experiment(frame=None, channels="z")
    build(skies="gaussian_dust+dipole", experiments=x, spectra={"mask": "weights.fits"})
    np.testing.assert_allclose(read("results/t/spectra/x/mask.fits"), mask, atol=1e-6)
    assert "" not in set(column("expected"))


def test_the_default_bins_suit_the_patch_and_the_filter():
    x = experiment(hits=write_hits(14), nside=64, filter={"ell_min": 80}, channels="z")
    build(skies="cmb+noise", experiments=x, spectra={})
    ell = column("ell", spectrum="BB")
    assert ell[0] > 50
    assert np.diff(ell).min() > 10
